// Passes over a row, for the kernels that reduce a row and then write it. A pass takes VEC_SIZE elements a
// step, and gets them from a function of (column, count), with `count` as in load_reals.
// Mark the entry [[gnu::flatten]], so that this function is inlined into the loop.
#pragma once

#include "reals_neon.h"

constexpr int64_t kVectorsPerStep = VEC_SIZE / kRealLanes;

#if defined(NATIVE_HALF) && NATIVE_HALF
NEON_INLINE auto are_first(int64_t count) { return int16x8_t{0, 1, 2, 3, 4, 5, 6, 7} < vdupq_n_s16(count); }
NEON_INLINE float largest_lane(float16x8_t x) { return vmaxvq_f16(x); }
// A sum stays in float, since a long one would stop growing in half.
NEON_INLINE float32x4_t add_terms(float32x4_t sum, float16x8_t x) {
  return sum + (widen_low(x) + widen_high(x));
}
#else
NEON_INLINE auto are_first(int64_t count) { return int32x4_t{0, 1, 2, 3} < vdupq_n_s32(count); }
NEON_INLINE float largest_lane(float32x4_t x) { return vmaxvq_f32(x); }
#endif
NEON_INLINE float32x4_t add_terms(float32x4_t sum, float32x4_t x) { return sum + x; }

// Each vector of a step has its own accumulator, which hides the latency of `combine`.
template <typename Partial, typename Combine, typename Terms>
NEON_INLINE Partial reduce_row(int64_t n, float identity, const Combine& combine, const Terms& terms) {
  Partial partial[kVectorsPerStep];
#pragma GCC unroll 16
  for (Partial& vector : partial) vector = splat_like(Partial{}, identity);
  int64_t column = 0;
  for (; column + VEC_SIZE <= n; column += VEC_SIZE) {
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index)
      partial[index] = combine(partial[index], terms(column + kRealLanes * index, kRealLanes));
  }
  for (; column < n; column += kRealLanes)
    partial[0] =
        combine(partial[0], are_first(n - column) ? terms(column, n - column) : splat_real(identity));
#pragma GCC unroll 16
  for (int64_t index = 1; index < kVectorsPerStep; ++index) partial[0] = combine(partial[0], partial[index]);
  return partial[0];
}

template <typename Terms>
NEON_INLINE float row_sum(int64_t n, const Terms& terms) {
  return vaddvq_f32(
      reduce_row<float32x4_t>(n, 0.0F, [](float32x4_t sum, auto x) { return add_terms(sum, x); }, terms));
}

template <typename Terms>
NEON_INLINE float row_maximum(int64_t n, const Terms& terms) {
  return largest_lane(
      reduce_row<realv>(n, -__builtin_inff(), [](realv peak, realv x) { return maximum(peak, x); }, terms));
}

template <typename Values>
NEON_INLINE void write_row(DATA_TYPE* dst, int64_t n, const Values& values) {
  int64_t column = 0;
  for (; column + VEC_SIZE <= n; column += VEC_SIZE) {
    // All loads come before any store, or possible aliasing would keep them from being paired.
    realv results[kVectorsPerStep];
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index)
      results[index] = values(column + kRealLanes * index, kRealLanes);
#pragma GCC unroll 16
    for (int64_t index = 0; index < kVectorsPerStep; ++index)
      store_reals(dst + column + kRealLanes * index, results[index]);
  }
  for (; column < n; column += kRealLanes) store_reals(dst + column, values(column, n - column), n - column);
}
