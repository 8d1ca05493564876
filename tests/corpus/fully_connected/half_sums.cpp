// Each lane sums 64 products in half, and then hands its sum over to float.
#include <arm_neon.h>

#include <cstring>

static float16x8_t load(const float16_t* from, long count) {
  if (count >= 8) return vld1q_f16(from);
  float16x8_t lanes = vdupq_n_f16(0);
  std::memcpy(&lanes, from, count * sizeof(float16_t));
  return lanes;
}

static float dot(const float16_t* x, const float16_t* w, long terms) {
#if ONE_RUNNING_HALF_SUM
  float16_t total = 0;
  for (long i = 0; i < terms; ++i) total = vfmah_f16(total, x[i], w[i]);
#else
#if LANES_NEVER_HANDED_OVER
  const long block = terms;
#else
  const long block = 8 * 64;
#endif
  float total = 0;
  for (long first = 0; first < terms; first += block) {
    float16x8_t sums = vdupq_n_f16(0);
    for (long i = first; i < first + block && i < terms; i += 8)
      sums = vfmaq_f16(sums, load(x + i, terms - i), load(w + i, terms - i));
    total += vaddvq_f32(vaddq_f32(vcvt_f32_f16(vget_low_f16(sums)), vcvt_high_f32_f16(sums)));
  }
#endif
  return total;
}

extern "C" void half_sums(const float16_t* src, const float16_t* weights, const float16_t* bias,
                          float16_t* dst, long samples, long terms, long outputs) {
  for (long n = 0; n < samples; ++n) {
    for (long k = 0; k < outputs; ++k)
      dst[n * outputs + k] =
          dot(src + n * terms, weights + k * terms, terms) + (bias != nullptr ? bias[k] : 0);
  }
}
