// Computes one work-item's part of a matrix product, which is TILE_ROWS rows by VEC_SIZE output channels.
#pragma once

#include "gemm_terms_cl.h"

#define FOR_EACH_ROW(row) FOR_EACH(row, TILE_ROWS)

#define LONGEST_HALF_SUM 64

typedef struct {
  totalv totals[TILE_ROWS];
#if NATIVE_HALF
  // These hold the latest `pending` products of each sum.
  termv partials[TILE_ROWS];
  int pending;
#endif
} Tile;

typedef struct {
  int src;
  int weights;
} ZeroPoints;

ALWAYS_INLINE Tile empty_tile(void) {
  Tile tile;
  FOR_EACH_ROW(row) tile.totals[row] = (totalv)(0);
#if NATIVE_HALF
  FOR_EACH_ROW(row) tile.partials[row] = (termv)(0);
  tile.pending = 0;
#endif
  return tile;
}

// Brings `totals` up to date.
ALWAYS_INLINE void settle(Tile* tile) {
#if NATIVE_HALF
  FOR_EACH_ROW(row) {
    tile->totals[row] += CONVERT(float, tile->partials[row]);
    tile->partials[row] = (termv)(0);
  }
  tile->pending = 0;
#endif
}

// Gives the sums that `count` more products may be added to.
ALWAYS_INLINE termv* open_sums(Tile* tile, int count) {
#if NATIVE_HALF
  if (tile->pending + count > LONGEST_HALF_SUM) settle(tile);
  tile->pending += count;
  return tile->partials;
#else
  return tile->totals;
#endif
}

ALWAYS_INLINE void add_quads(Tile* tile, const term4 quads[TILE_ROWS], const termv weights[4]) {
  termv* sums = open_sums(tile, 4);
  FOR_EACH_ROW(row) sums[row] += quads[row].x * weights[0];
  FOR_EACH_ROW(row) sums[row] += quads[row].y * weights[1];
  FOR_EACH_ROW(row) sums[row] += quads[row].z * weights[2];
  FOR_EACH_ROW(row) sums[row] += quads[row].w * weights[3];
}

// Each row has `length` elements, `step` apart.
typedef struct {
  const global DATA_TYPE* starts[TILE_ROWS];
  int length;
  int step;
  bool in_quads;
} SourceRows;

// Multiplies straight from global memory. Of `slices` work-items that share the sums, this is `slice`.
ALWAYS_INLINE void add_rows(Tile* tile, const SourceRows* rows, const global DATA_TYPE* panel,
                            long panel_width, ZeroPoints zero_points, int slice, int slices) {
  if (rows->in_quads) {
    for (long term = 4 * slice; term < rows->length; term += 4 * slices) {
      term4 quads[TILE_ROWS];
      FOR_EACH_ROW(row) quads[row] = to_term4(load_quad(rows->starts[row] + term), zero_points.src);
      termv weights[4];
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        weights[lane] = to_termv(load_aligned(panel + (term + lane) * panel_width), zero_points.weights);
      }
      add_quads(tile, quads, weights);
    }
    return;
  }
  for (long term = slice; term < rows->length; term += slices) {
    const termv weights = to_termv(load_aligned(panel + term * panel_width), zero_points.weights);
    termv* sums = open_sums(tile, 1);
    FOR_EACH_ROW(row)
    sums[row] += load_term(rows->starts[row] + term * rows->step, zero_points.src) * weights;
  }
}

// Adds up the tiles of `slices` (a power of two) slices into that of slice 0; the whole work-group calls it.
// A slice has `width` work-items, of which this is `item`. `shared` holds (slices - 1) * width tiles.
ALWAYS_INLINE void sum_slices(Tile* tile, local totalv* shared, int slice, int slices, int item, int width) {
  for (int kept = slices / 2; kept > 0; kept /= 2) {
    if (slice >= kept && slice < 2 * kept) {
      FOR_EACH_ROW(row) shared[(row * (slices - 1) + slice - 1) * width + item] = tile->totals[row];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice < kept) {
      FOR_EACH_ROW(row) tile->totals[row] += shared[(row * (slices - 1) + slice + kept - 1) * width + item];
    }
  }
}
