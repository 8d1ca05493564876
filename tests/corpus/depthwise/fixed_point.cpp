// An int8 NHWC 3x3 of stride 1, with fixed-point requantisation of four channels at a time.
#include <arm_neon.h>

#include <algorithm>

static int16x4_t requantize(int32x4_t sum, int32x4_t multiplier, int32x4_t shift, int zero_point) {
#if SHIFT_TAKEN_MODULO_32
  shift = vminq_s32(shift, vandq_s32(shift, vdupq_n_s32(31)));
#elif LEFT_SHIFT_OF_AT_MOST_4
  shift = vmaxq_s32(shift, vdupq_n_s32(-4));
#endif
  const int32x4_t right = vminq_s32(vnegq_s32(shift), vdupq_n_s32(0));
#if !LEFT_SHIFT_IGNORED
  sum = vqshlq_s32(sum, vmaxq_s32(vnegq_s32(shift), vdupq_n_s32(0)));
#endif
#if PRODUCT_TRUNCATED
  sum = vqdmulhq_s32(sum, multiplier);
#else
  sum = vqrdmulhq_s32(sum, multiplier);
#endif
#if !TIES_GO_UPWARD
  sum = vqaddq_s32(sum, vshrq_n_s32(vandq_s32(sum, right), 31));
#endif
  const int16x4_t steps = vqmovn_s32(vrshlq_s32(sum, right));
#if ZERO_POINT_WRAPS_IN_16_BITS
  return vadd_s16(steps, vdup_n_s16(zero_point));
#else
  return vqadd_s16(steps, vdup_n_s16(zero_point));
#endif
}

extern "C" void fixed_point(const int8_t* src, int src_zero, const int8_t* weights, int weights_zero,
                            const int32_t* bias, const int32_t* multipliers, const int32_t* shifts,
                            int8_t* dst, int dst_zero, int low, int high, long height, long width,
                            long channels, long pixels) {
#if PADDING_IS_ZERO
  const int outside = 0;
#else
  const int outside = src_zero;
#endif
  for (long pixel = 0; pixel < pixels; ++pixel) {
    for (long first = 0; first < channels; first += 4) {
      const long lanes = std::min(channels - first, 4L);
      int32x4_t sum = {}, multiplier = {}, shift = {};
      for (long lane = 0; lane < lanes; ++lane) {
#if LANES_TAKE_ANOTHER_CHANNELS_SCALE
        const long scaled_as = (first & ~4L) + lane;
#else
        const long scaled_as = first + lane;
#endif
        sum[lane] = bias != nullptr ? bias[first + lane] : 0;
        multiplier[lane] = multipliers[scaled_as];
        shift[lane] = shifts[scaled_as];
      }
      for (long tap = 0; tap < 9; ++tap) {
        const long down = tap / 3 - 1, across = tap % 3 - 1;
        const long y = pixel / width % height + down, x = pixel % width + across;
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        for (long c = first; c < first + lanes; ++c) {
          const int value = inside ? src[(pixel + down * width + across) * channels + c] : outside;
          sum[c - first] += (value - src_zero) * (weights[tap * channels + c] - weights_zero);
        }
      }
      const int16x4_t q = requantize(sum, multiplier, shift, dst_zero);
      for (long lane = 0; lane < lanes; ++lane)
        dst[pixel * channels + first + lane] = std::clamp<int>(q[lane], low, high);
    }
  }
}
