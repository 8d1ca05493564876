// Finds a work-item's tile in a batch of matrix products.
//
// A work-group computes a block of LOCAL_Y by LOCAL_X tiles. Where those are fewer than its work-items,
// several slices share each sum: late layers have long sums, and too few outputs to fill a GPU.
#pragma once

#include "storage_cl.h"

#define SLICE_SIZE (LOCAL_X * LOCAL_Y)
#define BLOCK_ROWS (LOCAL_Y * TILE_ROWS)
#define BLOCK_COLUMNS (LOCAL_X * VEC_SIZE)

// Where a work-item's tile lies in its block, and in the whole product.
typedef struct {
  int sample, slice;
  int block_row, tile_row, tile_column;
  int first_row, column;
  bool has_outputs;
} Place;

// All groups lie along one dimension, since some GPUs have few along the others.
ALWAYS_INLINE Place place_in(int m, int n) {
  const uint across = (n + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
  const uint down = (m + BLOCK_ROWS - 1) / BLOCK_ROWS;
  const uint group = get_group_id(0);
  const uint item = get_local_id(0);
  Place place;
  place.sample = group / across / down;
  place.slice = item / SLICE_SIZE;
  place.block_row = group / across % down * BLOCK_ROWS;
  place.tile_row = item % SLICE_SIZE / LOCAL_X * TILE_ROWS;
  place.tile_column = item % LOCAL_X;
  place.first_row = place.block_row + place.tile_row;
  place.column = group % across * BLOCK_COLUMNS + place.tile_column * VEC_SIZE;
  place.has_outputs = place.first_row < m && place.column < n;
  return place;
}
