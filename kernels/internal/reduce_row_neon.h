// Passes over a row in float, for the kernels that reduce a row and then write it. A pass takes VEC_SIZE
// elements a step, and gets them from a function of (column, count), with `count` as in load_floats.
// Mark the entry [[gnu::flatten]], so that this function is inlined into the loop.
#pragma once

#include "bf16_neon.h"

constexpr int64_t kVectorsPerStep = VEC_SIZE / 4;

// Each vector of a step has its own accumulator, which hides the latency of `combine`.
template <typename Combine, typename Terms>
NEON_INLINE float32x4_t reduce_row(int64_t n, float identity, const Combine& combine, const Terms& terms) {
  float32x4_t partial[kVectorsPerStep];
#pragma GCC unroll 16
  for (float32x4_t& vector : partial) vector = vdupq_n_f32(identity);
  int64_t column = 0;
  for (; column + VEC_SIZE <= n; column += VEC_SIZE) {
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index)
      partial[index] = combine(partial[index], terms(column + 4 * index, 4));
  }
  for (; column < n; column += 4) {
    const uint32x4_t exists = vcltq_s32(int32x4_t{0, 1, 2, 3}, vdupq_n_s32(n - column));
    partial[0] = combine(partial[0], vbslq_f32(exists, terms(column, n - column), vdupq_n_f32(identity)));
  }
#pragma GCC unroll 16
  for (int64_t index = 1; index < kVectorsPerStep; ++index) partial[0] = combine(partial[0], partial[index]);
  return partial[0];
}

template <typename Terms>
NEON_INLINE float row_sum(int64_t n, const Terms& terms) {
  return vaddvq_f32(reduce_row(n, 0.0F, [](float32x4_t sum, float32x4_t x) { return sum + x; }, terms));
}

template <typename Terms>
NEON_INLINE float row_maximum(int64_t n, const Terms& terms) {
  return vmaxvq_f32(reduce_row(
      n, -__builtin_inff(), [](float32x4_t peak, float32x4_t x) { return maximum(peak, x); }, terms));
}

template <typename Values>
NEON_INLINE void write_row(DATA_TYPE* dst, int64_t n, const Values& values) {
  int64_t column = 0;
  for (; column + VEC_SIZE <= n; column += VEC_SIZE) {
    // All loads come before any store, or possible aliasing would keep them from being paired.
    float32x4_t results[kVectorsPerStep];
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index) results[index] = values(column + 4 * index, 4);
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index)
      store_floats(dst + column + 4 * index, results[index]);
  }
  for (; column < n; column += 4) store_floats(dst + column, values(column, n - column), n - column);
}
