// Computes one tile of VEC_SIZE channels.
#pragma once

#include "aligned_cl.h"

#define PREFETCH_BYTES 128

static inline realv plus_times(realv sum, realv x, float factor) { return sum + x * (real)factor; }

#include "transform.h"

static inline void transform_line(const global DATA_TYPE* first, long point_stride, int count, bool aligned,
                                  realv* y) {
#if ON_CPU
  // A tile's points lie in up to 64 streams, more than a CPU's prefetcher follows.
#pragma unroll
  for (int point = 0; point < POINTS; ++point)
    __builtin_prefetch((const global uchar*)(first + point * point_stride) + PREFETCH_BYTES);
#endif
  storedv stored[POINTS];
  if (aligned) {
#pragma unroll
    for (int point = 0; point < POINTS; ++point) stored[point] = load_aligned(first + point * point_stride);
  } else {
#pragma unroll
    for (int point = 0; point < POINTS; ++point)
      stored[point] = load_stored(first + point * point_stride, count);
  }
  realv z[POINTS];
#pragma unroll
  for (int point = 0; point < POINTS; ++point) z[point] = to_reals(stored[point]);
  transform(z, y);
}

// The transform of a unit vector is a column of At.
static inline void weights_of_point(int chosen, realv* weights) {
  realv unit[POINTS];
#pragma unroll
  for (int point = 0; point < POINTS; ++point) unit[point] = (realv)((real)(point == chosen));
  transform(unit, weights);
}

// `tile` receives TILE_H rows of TILE_W vectors.
static inline void compute_tile(const global DATA_TYPE* first, long point_stride, int count, realv bias,
                                realv* tile) {
  const bool aligned = is_aligned_vector(first, count) && point_stride % VEC_SIZE == 0;
#pragma unroll
  for (int output = 0; output < TILE_H * TILE_W; ++output) tile[output] = bias;
#if IS_2D
    // One line at a time needs half the registers of two whole passes, and compiles far faster.
#pragma unroll 1
  for (int line = 0; line < POINTS; ++line) {
    realv across[OUTPUTS];
    realv down[OUTPUTS];
    transform_line(first + line * POINTS * point_stride, point_stride, count, aligned, across);
    weights_of_point(line, down);
#pragma unroll
    for (int output = 0; output < TILE_H * TILE_W; ++output) {
      tile[output] += down[output / TILE_W] * across[output % TILE_W];
    }
  }
#else
  realv along[OUTPUTS];
  transform_line(first, point_stride, count, aligned, along);
#pragma unroll
  for (int output = 0; output < OUTPUTS; ++output) tile[output] += along[output];
#endif
}
