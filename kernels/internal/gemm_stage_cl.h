// Stages the operands of a matrix product in local memory, for GPUs that have it.
#pragma once

#include "gemm_place_cl.h"
#include "gemm_tile_cl.h"

#define GROUP_SIZE 256
#define SLICES (GROUP_SIZE / SLICE_SIZE)

// Each step stages SLICE_QUADS quads of every sum for each slice.
#define SLICE_QUADS 4
#define STEP_QUADS (SLICE_QUADS * SLICES)
#define STEP_VECTORS (4 * STEP_QUADS * LOCAL_X)
#define LOADERS_PER_QUAD (GROUP_SIZE / STEP_QUADS)
#define ROW_LOADS (BLOCK_ROWS / LOADERS_PER_QUAD)

typedef struct {
  // The odd pitch spreads one row's quads over the banks.
  term4 rows[STEP_QUADS][BLOCK_ROWS + 1];
  termv columns[STEP_VECTORS];
} Stage;

typedef union {
  Stage stage;
  totalv slice_totals[SLICES > 1 ? (GROUP_SIZE - SLICE_SIZE) * TILE_ROWS : 1];
} GroupMemory;

ALWAYS_INLINE void add_stage(Tile* tile, const local Stage* stage, Place place) {
  FOR_EACH(index, SLICE_QUADS) {
    const int quad = place.slice * SLICE_QUADS + index;
    term4 quads[TILE_ROWS];
    FOR_EACH_ROW(row) quads[row] = stage->rows[quad][place.tile_row + row];
    termv columns[4];
    FOR_EACH(lane, 4) columns[lane] = stage->columns[(4 * quad + lane) * LOCAL_X + place.tile_column];
    add_quads(tile, quads, columns);
  }
}
