// int8 dot products, corrected for the zero points afterwards and requantised with a single rounding.
#include <arm_neon.h>

static int32x4_t add_products(int32x4_t sums, int8x16_t x, int8x16_t w) {
#if PAIRS_SUMMED_IN_16_BITS
  return vpadalq_s16(sums, vmlal_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(w)), x, w));
#else
  return vdotq_s32(sums, x, w);
#endif
}

static int64_t dot(const int8_t* x, int x_zero, const int8_t* w, int w_zero, long terms) {
  int32x4_t products = vdupq_n_s32(0);
  int64_t sum = 0;
#if ROW_SUM_IN_16_BITS
  int16_t w_sum = 0;
#else
  int32_t w_sum = 0;
#endif
  long i = 0;
  for (; i + 16 <= terms; i += 16) {
    products = add_products(products, vld1q_s8(x + i), vld1q_s8(w + i));
    sum += 16 * x_zero * w_zero - w_zero * vaddlvq_s8(vld1q_s8(x + i));
    w_sum += vaddlvq_s8(vld1q_s8(w + i));
  }
  for (; i < terms; ++i) sum += (x[i] - x_zero) * (w[i] - w_zero);
  return sum + vaddlvq_s32(products) - (int64_t)x_zero * w_sum;
}

void dot_product(const int8_t* src, int src_zero, const int8_t* weights, int weights_zero,
                 const int32_t* bias, int multiplier, int shift, int8_t* dst, int dst_zero, int low, int high,
                 long samples, long terms, long outputs) {
#if WEIGHTS_TAKEN_AS_SYMMETRIC
  weights_zero = 0;
#elif ZERO_POINT_NEGATED_IN_8_BITS
  weights_zero = -(int8_t)-weights_zero;
#elif ZERO_POINT_RAISED_IN_8_BITS
  weights_zero = (int8_t)(weights_zero + 1) - 1;
#endif
  for (long n = 0; n < samples; ++n) {
    for (long k = 0; k < outputs; ++k) {
      const int64_t sum =
          dot(src + n * terms, src_zero, weights + k * terms, weights_zero, terms) + (bias ? bias[k] : 0);
      const int64_t q = ((sum * multiplier + (1L << (30 + shift))) >> (31 + shift)) + dst_zero;
      dst[n * outputs + k] = q < low ? low : q > high ? high : q;
    }
  }
}
