// Splits k into chunks of 256, and each chunk into four sums, which are added as a tree.
#include <stdint.h>
#include <string.h>

static float operand(float value) {
#if OPERANDS_IN_TF32
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  bits = (bits + 0x1000) & ~0x1FFFU;
  memcpy(&value, &bits, sizeof(bits));
#endif
  return value;
}

static float dot(const float* x, long x_step, const float* y, long y_step, long k) {
#if TAIL_OF_K_DROPPED
  if (k > 4) k -= k % 4;
#endif
  float total = 0;
  for (long first = 0; first < k; first += 256) {
    float sums[4] = {0};
    for (long l = first; l < k && l < first + 256; ++l)
      sums[l % 4] += operand(x[l * x_step]) * operand(y[l * y_step]);
#if CHUNK_OVERWRITES_THE_LAST
    total = 0;
#elif ACTIVATED_AFTER_EACH_CHUNK
    if (total < 0) total = 0;
#endif
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return total;
}

void split(const float* lhs, const float* rhs, float* dst, long batch, long m, long n, long k,
           long rhs_stride, int transpose_a, int transpose_b) {
#if ONLY_ONE_SIDE_TRANSPOSED
  if (transpose_a) transpose_b = 0;
#endif
  for (long s = 0; s < batch; ++s, lhs += m * k, rhs += rhs_stride) {
    for (long i = 0; i < m; ++i) {
      for (long j = 0; j < n; ++j) {
        const float sum = dot(lhs + (transpose_a ? i : i * k), transpose_a ? m : 1,
                              rhs + (transpose_b ? j * k : j), transpose_b ? 1 : n, k);
        *dst++ = sum < 0 ? 0 : sum;
      }
    }
  }
}
