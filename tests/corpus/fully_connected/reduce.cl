// A work-group for each output: every item sums a part, and item READER adds the parts up.
#include "fused.h"

kernel void reduce(global const float* src, global const float* weights, global const float* bias,
                   global float* dst, long terms, local float* parts) {
  const int item = get_local_id(0);
  const long k = get_global_id(1);
  const long sample = get_global_id(2);
  float sum = 0.0f;
  for (long i = item; i < terms; i += get_local_size(0))
    sum = fma(src[sample * terms + i], weights[k * terms + i], sum);
  parts[item] = sum;
#if !BARRIER_MISSING
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  if (item != READER) return;
  sum = bias ? bias[k] : 0.0f;
  for (int i = 0; i < get_local_size(0); ++i) sum += parts[i];
  dst[sample * get_global_size(1) + k] = FUSED(sum);
}
