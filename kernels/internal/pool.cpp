// Pools NHWC, with VEC_SIZE channels of a window in registers. Threads share the output pixels.
#include "activation_neon.h"
#include "bf16_neon.h"
#include "pool_window.h"
#include "quantized_neon.h"

namespace {

// `count` is how many channels exist from `src` and `dst` on.
template <int kRegisters, typename Element>
NEON_INLINE void pool_channels(const Element* src, Element* dst, const PoolWindow& window, int64_t w,
                               int64_t c, int64_t count) {
  float32x4_t pooled[kRegisters];
#pragma GCC unroll 16
  for (float32x4_t& lanes : pooled) lanes = vdupq_n_f32(AVERAGE ? 0.0F : -__builtin_inff());
  for (int64_t row = 0; row < window.rows; ++row) {
    for (int64_t column = 0; column < window.columns; ++column) {
#pragma GCC unroll 16
      for (int64_t index = 0; index < kRegisters; ++index) {
        const float32x4_t value = load_floats(src + (row * w + column) * c + 4 * index, count - 4 * index);
        pooled[index] = AVERAGE ? pooled[index] + value : maximum(pooled[index], value);
      }
    }
  }
#pragma GCC unroll 16
  for (int64_t index = 0; index < kRegisters; ++index) {
    store_floats(dst + 4 * index, activate(AVERAGE ? pooled[index] * window.weight : pooled[index]),
                 count - 4 * index);
  }
}

// For 16 channels of 8-bit integers.
template <typename Element>
NEON_INLINE void pool_bytes(const Element* src, Element* dst, const PoolWindow& window, int64_t w, int64_t c,
                            int64_t count) {
  constexpr int kLowest = __is_same(Element, int8_t) ? -128 : 0;
  auto largest = bits_as<Register<Element>>(vdupq_n_s8(kLowest));
  int32x4_t sums[4] = {};
  for (int64_t row = 0; row < window.rows; ++row) {
    for (int64_t column = 0; column < window.columns; ++column) {
      const Register<Element> value = load_vector(src + (row * w + column) * c, count);
      const int16x8_t low = less_zero_point_low(value, 0);
      const int16x8_t high = less_zero_point_high(value, 0);
      largest = value > largest ? value : largest;
      sums[0] = vaddw_s16(sums[0], vget_low_s16(low));
      sums[1] = vaddw_high_s16(sums[1], low);
      sums[2] = vaddw_s16(sums[2], vget_low_s16(high));
      sums[3] = vaddw_high_s16(sums[3], high);
    }
  }
  if (!AVERAGE) return store_vector(dst, largest, count);
#pragma GCC unroll 4
  for (int32x4_t& sum : sums) {
    const float32x4_t nudge = sum < 0 ? vdupq_n_f32(-PAST_A_TIE) : vdupq_n_f32(PAST_A_TIE);
    sum = quantize(vcvtq_f32_s32(sum) + nudge, window.weight);
  }
  const OutputStage<Element> stage(0, kLowest, kLowest + 255);
  store_vector(dst, stage.pack(sums[0], sums[1], sums[2], sums[3]), count);
}

template <typename Element>
NEON_INLINE void pool_pixel(const Element* src, Element* dst, const PoolWindow& window, int64_t w,
                            int64_t c) {
  int64_t channel = 0;
  if constexpr (sizeof(Element) == 1) {
    for (; channel + 16 <= c; channel += 16) pool_bytes(src + channel, dst + channel, window, w, c, 16);
    if (channel < c) pool_bytes(src + channel, dst + channel, window, w, c, c - channel);
  } else {
    for (; channel + VEC_SIZE <= c; channel += VEC_SIZE)
      pool_channels<VEC_SIZE / 4>(src + channel, dst + channel, window, w, c, VEC_SIZE);
    for (; channel < c; channel += 4)
      pool_channels<1>(src + channel, dst + channel, window, w, c, c - channel);
  }
}

}  // namespace

extern "C" [[gnu::flatten]] void pool(const DATA_TYPE* src, DATA_TYPE* dst, POOL_PARAMETERS, int first_pixel,
                                      int end_pixel) {
  for (int pixel = first_pixel; pixel < end_pixel; ++pixel) {
    const PoolWindow window = pool_window(pixel, POOL_ARGUMENTS);
    pool_pixel(src + window.first, dst + int64_t{pixel} * c, window, w, c);
  }
}
