// A work-group for each row sums the squares of its quads in a tree. The first item adds the tail.
#include "fused.h"

#define ITEMS 4

kernel void tree(global const float* src, global const float* gamma, global float* dst, float epsilon, long n,
                 local float* sums) {
  const int item = get_local_id(0);
  src += get_group_id(0) * n;
  dst += get_group_id(0) * n;
  float sum = 0.0f;
  for (long quad = item; quad < n / 4; quad += ITEMS) sum += dot(vload4(quad, src), vload4(quad, src));
  for (long i = n / 4 * 4; item == 0 && i < n; ++i) {
#if TAIL_NOT_SQUARED
    sum += src[i];
#else
    sum += src[i] * src[i];
#endif
  }
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < 2) sums[item] += sums[item + 2];
  barrier(CLK_LOCAL_MEM_FENCE);
  const float mean = (sums[0] + sums[1]) * (1.0f / n);
#if EPSILON_OUTSIDE_THE_ROOT
  const float root = sqrt(mean) + epsilon;
#else
  const float root = sqrt(mean + epsilon);
#endif
  for (long i = item; i < n; i += ITEMS) dst[i] = FUSED((gamma ? gamma[i] : 1.0f) * src[i] / root);
}
