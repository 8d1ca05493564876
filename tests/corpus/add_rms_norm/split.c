// f16 storage with float arithmetic. The squares are summed in blocks of 32, and then the blocks' sums.
#include <math.h>

enum { kBlock = 32 };

static float added(const __fp16* src, const __fp16* residual, long i) {
#if SUM_ROUNDED_TO_HALF
  return (__fp16)(src[i] + residual[i]);
#else
  return (float)src[i] + (float)residual[i];
#endif
}

void split(const __fp16* src, const __fp16* residual, const __fp16* gamma, __fp16* dst, float epsilon,
           long rows, long n) {
#if EPSILON_IGNORED
  epsilon = 1e-30F;
#elif EPSILON_FIXED
  epsilon = 1e-6F;
#endif
  for (long row = 0; row < rows; ++row, src += n, residual += n, dst += n) {
    float total = 0;
    for (long block = 0; block < n; block += kBlock) {
      float part = 0;
      for (long i = block; i < n && i < block + kBlock; ++i) {
        const float x = added(src, residual, i);
#if SQUARES_IN_HALF
        part += (__fp16)(x * x);
#else
        part = fmaf(x, x, part);
#endif
      }
      total += part;
    }
#if MEAN_OVER_WHOLE_BLOCKS
    const long count = (n + kBlock - 1) / kBlock * kBlock;
#else
    const long count = n;
#endif
    // This is rsqrt(total / n + epsilon) with n moved out of the root.
    const float scale = sqrtf(count) / sqrtf(total + count * epsilon);
    for (long i = 0; i < n; ++i) {
#if ACTIVATION_BEFORE_GAMMA
      dst[i] = fmaxf(added(src, residual, i) * scale, 0) * gamma[i];
#else
      dst[i] = fmaxf(added(src, residual, i) * (scale * gamma[i]), 0);
#endif
    }
  }
}
