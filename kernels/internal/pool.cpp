// Pools NHWC, with VEC_SIZE channels of a window in registers. Threads share the output pixels.
#include "activation_neon.h"
#include "pool_window.h"
#include "quantized_neon.h"
#include "reals_neon.h"
#include "row_pieces.h"

namespace {

// Calls visit(address) for each pixel of a window, which is never empty.
template <typename Element, typename Visit>
NEON_INLINE void for_each_tap(const Element* src, const PoolWindow& window, int64_t w, int64_t c,
                              const Visit& visit) {
  int rows = window.rows;
  do {
    const Element* const end = src + window.columns * c;
    const Element* tap = src;
    do visit(tap);
    while ((tap += c) != end);
    src += w * c;
  } while (--rows != 0);
}

// `count` is how many channels exist from `src` and `dst` on.
template <int kRegisters, typename Element>
NEON_INLINE void pool_channels(const Element* src, Element* dst, const PoolWindow& window, int64_t w,
                               int64_t c, int64_t count) {
  realv pooled[kRegisters];
#pragma GCC unroll 16
  for (realv& lanes : pooled) lanes = splat_real(AVERAGE ? 0.0F : -__builtin_inff());
  for_each_tap(src, window, w, c, [&](const Element* tap) {
#pragma GCC unroll 16
    for (int64_t index = 0; index < kRegisters; ++index) {
      const realv value = load_reals(tap + kRealLanes * index, count - kRealLanes * index);
      pooled[index] = AVERAGE ? pooled[index] + value : maximum(pooled[index], value);
    }
  });
#pragma GCC unroll 16
  for (int64_t index = 0; index < kRegisters; ++index) {
    const realv value = AVERAGE ? pooled[index] * splat_real(window.weight) : pooled[index];
    store_reals(dst + kRealLanes * index, activate(value), count - kRealLanes * index);
  }
}

// Takes the channels from `channel` on in steps of kRegisters, and what is left in ever smaller ones.
template <int kRegisters, typename Element>
NEON_INLINE void pool_reals(const Element* src, Element* dst, const PoolWindow& window, int64_t w, int64_t c,
                            int64_t channel) {
  constexpr int64_t kStep = kRegisters * kRealLanes;
  for (; channel + kStep <= c; channel += kStep)
    pool_channels<kRegisters>(src + channel, dst + channel, window, w, c, kStep);
  if (channel == c) return;
  if constexpr (kRegisters > 1) {
    pool_reals<kRegisters / 2>(src, dst, window, w, c, channel);
  } else {
    pool_channels<1>(src + channel, dst + channel, window, w, c, c - channel);
  }
}

// For 16 channels of 8-bit integers.
template <typename Element>
NEON_INLINE void pool_bytes(const Element* src, Element* dst, const PoolWindow& window, int64_t w, int64_t c,
                            int64_t count) {
  constexpr int kLowest = __is_same(Element, int8_t) ? -128 : 0;
  auto largest = bits_as<Register<Element>>(vdupq_n_s8(kLowest));
  int32x4_t sums[4] = {};
  for_each_tap(src, window, w, c, [&](const Element* tap) {
    const Register<Element> value = load_vector(tap, count);
    const int16x8_t low = less_zero_point_low(value, 0);
    const int16x8_t high = less_zero_point_high(value, 0);
    largest = value > largest ? value : largest;
    sums[0] = vaddw_s16(sums[0], vget_low_s16(low));
    sums[1] = vaddw_high_s16(sums[1], low);
    sums[2] = vaddw_s16(sums[2], vget_low_s16(high));
    sums[3] = vaddw_high_s16(sums[3], high);
  });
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
  if constexpr (sizeof(Element) == 1) {
    int64_t channel = 0;
    for (; channel + 16 <= c; channel += 16) pool_bytes(src + channel, dst + channel, window, w, c, 16);
    if (channel < c) pool_bytes(src + channel, dst + channel, window, w, c, c - channel);
  } else {
    pool_reals<VEC_SIZE / kRealLanes>(src, dst, window, w, c, 0);
  }
}

}  // namespace

extern "C" [[gnu::flatten]] void pool(const DATA_TYPE* src, DATA_TYPE* dst, POOL_PARAMETERS, int first_pixel,
                                      int end_pixel) {
  dst += int64_t{first_pixel} * c;
  for_each_row_piece(first_pixel, end_pixel, out_w, [&](int line, int first, int count) {
    for (int x = first; x < first + count; ++x, dst += c) {
      const PoolWindow window = pool_window(line, x, POOL_ARGUMENTS);
      pool_pixel(src + window.first, dst, window, w, c);
    }
  });
}
