// Pools NHWC, with VEC_SIZE channels of a window in registers. Threads share the output pixels.
#include "activation_neon.h"
#include "bf16_neon.h"
#include "pool_window.h"

namespace {

// `count` is how many channels exist from `src` and `dst` on.
template <int kRegisters>
NEON_INLINE void pool_channels(const DATA_TYPE* src, DATA_TYPE* dst, const PoolWindow& window, int64_t w,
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

}  // namespace

extern "C" [[gnu::flatten]] void pool(const DATA_TYPE* src, DATA_TYPE* dst, POOL_PARAMETERS, int first_pixel,
                                      int end_pixel) {
  for (int pixel = first_pixel; pixel < end_pixel; ++pixel) {
    const PoolWindow window = pool_window(pixel, POOL_ARGUMENTS);
    const DATA_TYPE* const from = src + window.first;
    DATA_TYPE* const to = dst + int64_t{pixel} * c;
    int64_t channel = 0;
    for (; channel + VEC_SIZE <= c; channel += VEC_SIZE)
      pool_channels<VEC_SIZE / 4>(from + channel, to + channel, window, w, c, VEC_SIZE);
    for (; channel < c; channel += 4)
      pool_channels<1>(from + channel, to + channel, window, w, c, c - channel);
  }
}
