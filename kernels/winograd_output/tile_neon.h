// Computes one tile for the channels of one register: four floats, or eight halves if NATIVE_HALF is 1.
#pragma once

#include "../internal/addresses_neon.h"
#include "../internal/reals_neon.h"

NEON_INLINE realv plus_times(realv sum, realv x, float factor) {
  return multiply_add(sum, x, splat_like(x, factor));
}

#include "transform.h"

// The bias joins the point that every output takes whole, which is one addition for the tile.
NEON_INLINE void transform_line(const DATA_TYPE* first, int64_t point_stride, const realv* bias, realv* y) {
  realv z[POINTS];
#pragma GCC unroll 8
  for (int64_t point = 0; point < POINTS; ++point) z[point] = load_reals(first + point * point_stride);
  if (bias != nullptr) z[UNIT_POINT] += *bias;
  transform(z, y);
}

// `tile` receives TILE_H rows of TILE_W vectors.
NEON_INLINE void compute_tile(const DATA_TYPE* first, int64_t point_stride, realv bias, realv* tile) {
#if IS_2D
  realv lines[POINTS][OUTPUTS];
#pragma GCC unroll 8
  for (int64_t line = 0; line < POINTS; ++line) {
    first = opaque(first);
    transform_line(first, point_stride, line == UNIT_POINT ? &bias : nullptr, lines[line]);
    first += POINTS * point_stride;
  }
#pragma GCC unroll 4
  for (int64_t column = 0; column < TILE_W; ++column) {
    realv z[POINTS];
    realv y[OUTPUTS];
#pragma GCC unroll 8
    for (int64_t line = 0; line < POINTS; ++line) z[line] = lines[line][column];
    transform(z, y);
#pragma GCC unroll 4
    for (int64_t row = 0; row < TILE_H; ++row) tile[row * TILE_W + column] = y[row];
  }
#else
  transform_line(first, point_stride, &bias, tile);
#endif
}
