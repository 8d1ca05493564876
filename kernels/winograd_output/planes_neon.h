// Stores a row of a tile, whose vectors run along the channels, into NCHW planes.
#pragma once

#include <type_traits>

#include "tile_neon.h"

using Stored = Register<DATA_TYPE>;

// Converts the lanes to the tensor's type.
NEON_INLINE Stored as_stored(realv value) {
  if constexpr (kRealLanes == kLanes<DATA_TYPE>) {
    return bits_as<Stored>(value);
  } else if constexpr (__is_same(DATA_TYPE, uint16_t)) {
    return bits_as<Stored>(vcombine_u16(floats_to_bf16(bits_as<float32x4_t>(value)), uint16x4_t{}));
  } else {
    return bits_as<Stored>(vcombine_f16(vcvt_f16_f32(bits_as<float32x4_t>(value)), float16x4_t{}));
  }
}

NEON_INLINE float32x4_t zip_low(float32x4_t left, float32x4_t right) { return vzip1q_f32(left, right); }
NEON_INLINE float32x4_t zip_high(float32x4_t left, float32x4_t right) { return vzip2q_f32(left, right); }
NEON_INLINE float16x8_t zip_low(float16x8_t left, float16x8_t right) { return vzip1q_f16(left, right); }
NEON_INLINE float16x8_t zip_high(float16x8_t left, float16x8_t right) { return vzip2q_f16(left, right); }
NEON_INLINE uint16x8_t zip_low(uint16x8_t left, uint16x8_t right) { return vzip1q_u16(left, right); }
NEON_INLINE uint16x8_t zip_high(uint16x8_t left, uint16x8_t right) { return vzip2q_u16(left, right); }

// Each round halves the distance between one channel's columns.
NEON_INLINE void interleave(Stored* row) {
#pragma GCC unroll 2
  for (int64_t distance = TILE_W / 2; distance > 0; distance /= 2) {
    Stored zipped[TILE_W];
#pragma GCC unroll 2
    for (int64_t pair = 0; pair < TILE_W / 2; ++pair) {
      zipped[2 * pair] = zip_low(row[pair], row[pair + TILE_W / 2]);
      zipped[2 * pair + 1] = zip_high(row[pair], row[pair + TILE_W / 2]);
    }
#pragma GCC unroll 4
    for (int64_t column = 0; column < TILE_W; ++column) row[column] = zipped[column];
  }
}

// Stores the piece of kBytes bytes that has this index within `value`.
template <int64_t kBytes>
NEON_INLINE void store_piece(DATA_TYPE* address, Stored value, int64_t piece) {
  if constexpr (kBytes == sizeof(value)) {
    store_vector(address, value);
  } else {
    using Pieces =
        std::conditional_t<kBytes == 8, uint64x2_t, std::conditional_t<kBytes == 4, uint32x4_t, uint16x8_t>>;
    store_vector(address, bits_as<Pieces>(value)[piece]);
  }
}

// Stores a piece for each channel, from registers that hold the pieces in order.
template <int64_t kColumns>
NEON_INLINE void store_pieces(DATA_TYPE* first, int64_t plane, const Stored* registers) {
  constexpr int64_t kPieces = kLanes<DATA_TYPE> / kColumns;
#pragma GCC unroll 8
  for (int64_t channel = 0; channel < kRealLanes; ++channel) {
    store_piece<kColumns * sizeof(DATA_TYPE)>(first + channel * plane, registers[channel / kPieces],
                                              channel % kPieces);
  }
}

// Only the first `columns` vectors of `row` lie inside dst.
NEON_INLINE void store_in_planes(DATA_TYPE* first, int64_t plane, Stored* row, int64_t columns) {
  if (TILE_W == 1 || columns >= TILE_W) {
    interleave(row);
    store_pieces<TILE_W>(first, plane, row);
    return;
  }
#pragma GCC unroll 3
  for (int64_t column = 0; column < TILE_W - 1; ++column) {
    if (column < columns) store_pieces<1>(opaque(first + column), plane, row + column);
  }
}
