// An online softmax in base 2, as attention kernels have it: one pass over blocks of eight keeps a running
// maximum and a running sum, and a second pass multiplies by the sum's reciprocal.
#include <math.h>

enum { kBlock = 8 };

static float logit(const float* src, const float* mask, float scale, long i) {
  const float bias = mask ? mask[i] : 0;
#if MASK_SCALED
  return (src[i] + bias) * scale;
#elif MASK_ONLY_HIDES
  return isinf(bias) ? bias : src[i] * scale;
#elif MASK_CLAMPED
  return src[i] * scale + fmaxf(bias, -10000);
#else
  return src[i] * scale + bias;
#endif
}

static float weight(float x, float top) {
  const float log2_e = 1.44269504F;
#if NO_MAXIMUM
  return exp2f(x * log2_e);
#elif NAN_AFTER_A_MASKED_BLOCK
  return exp2f(x * log2_e - top * log2_e);
#else
  return x == -INFINITY ? 0 : exp2f(x * log2_e - top * log2_e);
#endif
}

void online(const float* src, const float* mask, float* dst, float scale, long rows, long n) {
  for (long start = 0; start < rows * n; start += n) {
#if MAXIMUM_STARTS_AT_ZERO
    float top = 0;
#else
    float top = -INFINITY;
#endif
    float total = 0;
    for (long block = start; block < start + n; block += kBlock) {
      const long end = block + kBlock < start + n ? block + kBlock : start + n;
      float new_top = top;
      for (long i = block; i < end; ++i) {
#if MAXIMUM_WITHOUT_THE_MASK
        new_top = fmaxf(new_top, src[i] * scale);
#elif MAXIMUM_OF_THE_FIRST_BLOCK
        if (top == -INFINITY) new_top = fmaxf(new_top, logit(src, mask, scale, i));
#else
        new_top = fmaxf(new_top, logit(src, mask, scale, i));
#endif
      }
#if !SUM_NOT_RESCALED && !NO_MAXIMUM
      if (new_top > top) total *= weight(top, new_top);
#endif
      top = new_top;
      for (long i = block; i < end; ++i) total += weight(logit(src, mask, scale, i), top);
    }
    const float reciprocal = 1 / total;
    for (long i = start; i < start + n; ++i) dst[i] = weight(logit(src, mask, scale, i), top) * reciprocal;
  }
}
