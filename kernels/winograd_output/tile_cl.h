// Computes one tile of VEC_SIZE channels.
#pragma once

#include "../internal/storage_cl.h"

static inline realv plus_times(realv sum, realv x, float factor) { return sum + x * (real)factor; }

#include "transform.h"

ALWAYS_INLINE void transform_line(const global DATA_TYPE* first, long point_stride, int count, bool aligned,
                                  realv* y) {
  realv z[POINTS];
  FOR_EACH(point, POINTS) {
    const global DATA_TYPE* address = first + point * point_stride;
    z[point] = to_reals(aligned ? load_aligned(address) : load_stored(address, count));
  }
  transform(z, y);
}

#if IS_2D

// This is unrolled, so that a GPU has the loads of all lines in flight together.
static inline void add_aligned_tile(const global DATA_TYPE* first, long point_stride, realv* tile) {
  realv across[POINTS][OUTPUTS];
  FOR_EACH(line, POINTS) {
    transform_line(first + line * POINTS * point_stride, point_stride, VEC_SIZE, true, across[line]);
  }
  FOR_EACH(column, TILE_W) {
    realv z[POINTS];
    realv down[OUTPUTS];
    FOR_EACH(line, POINTS) z[line] = across[line][column];
    transform(z, down);
    FOR_EACH(row, TILE_H) tile[row * TILE_W + column] += down[row];
  }
}

// This takes one line at a time, since these loads are slow to compile.
static inline void add_any_tile(const global DATA_TYPE* first, long point_stride, int count, realv* tile) {
#pragma unroll 1
  for (int line = 0; line < POINTS; ++line) {
    realv across[OUTPUTS];
    transform_line(first + line * POINTS * point_stride, point_stride, count, false, across);
    // The transform of a unit vector is a column of At.
    realv unit[POINTS];
    realv down[OUTPUTS];
    FOR_EACH(point, POINTS) unit[point] = (realv)((real)(point == line));
    transform(unit, down);
    FOR_EACH(output, TILE_H * TILE_W) tile[output] += down[output / TILE_W] * across[output % TILE_W];
  }
}

#endif

// `tile` receives TILE_H rows of TILE_W vectors.
static inline void compute_tile(const global DATA_TYPE* first, long point_stride, int count, realv bias,
                                realv* tile) {
  const bool aligned = count >= VEC_SIZE && is_word_aligned(first) && is_word_aligned(first + point_stride);
  FOR_EACH(output, TILE_H * TILE_W) tile[output] = bias;
#if IS_2D
  if (aligned) {
    add_aligned_tile(first, point_stride, tile);
  } else {
    add_any_tile(first, point_stride, count, tile);
  }
#else
  realv along[OUTPUTS];
  if (aligned) {
    transform_line(first, point_stride, VEC_SIZE, true, along);
  } else {
    transform_line(first, point_stride, count, false, along);
  }
  FOR_EACH(output, OUTPUTS) tile[output] += along[output];
#endif
}
