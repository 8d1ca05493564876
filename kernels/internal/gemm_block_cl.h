// Computes a work-group's block of a batch of matrix products, through local memory.
//
// The file that includes this one first defines `Operands`, and the two functions that load from them:
//   term4 load_row_quad(const Operands*, int row, int term), which repeats the last row beyond the end
//   void load_column_quads(termv terms[4], const Operands*, int column, int term), for VEC_SIZE columns
// Both are called only for a first term below k, and give 0 for the others from k on.
#pragma once

#include "gemm_stage_cl.h"

// The whole work-group calls this. It returns whether this work-item has finished sums to store.
ALWAYS_INLINE bool multiply_block(Tile* tile, local GroupMemory* memory, const Operands* operands,
                                  Place place, int n, int k, bool rows_are_fastest) {
  // Neighbouring work-items load neighbouring addresses of the rows. Each loads a quad of its own columns.
  const uint item = get_local_id(0);
  const int row_quad = rows_are_fastest ? item / LOADERS_PER_QUAD : item % STEP_QUADS;
  const int loaded_row = rows_are_fastest ? item % LOADERS_PER_QUAD : item / STEP_QUADS;
  const int column_quad = item / LOCAL_X;
  const bool loads_columns = column_quad < STEP_QUADS && place.column < n;

  // Each pass fetches one step while it multiplies the one before, which hides the latency of the loads.
  const int steps = (k + 4 * STEP_QUADS - 1) / (4 * STEP_QUADS);
  *tile = empty_tile();
  for (int step = 0; step <= steps; ++step) {
    const int row_term = 4 * (step * STEP_QUADS + row_quad);
    const int column_term = 4 * (step * STEP_QUADS + column_quad);
    term4 quads[ROW_LOADS];
    termv columns[4];
    FOR_EACH(load, ROW_LOADS) {
      const int row = place.block_row + loaded_row + load * LOADERS_PER_QUAD;
      quads[load] = row_term < k ? load_row_quad(operands, row, row_term) : (term4)(0);
    }
    FOR_EACH(lane, 4) columns[lane] = (termv)(0);
    if (loads_columns && column_term < k) load_column_quads(columns, operands, place.column, column_term);
    if (step > 0 && place.has_outputs) add_stage(tile, &memory->stage, place);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step < steps) {
      FOR_EACH(load, ROW_LOADS)
      memory->stage.rows[row_quad][loaded_row + load * LOADERS_PER_QUAD] = quads[load];
      FOR_EACH(lane, 4) {
        if (loads_columns)
          memory->stage.columns[(4 * column_quad + lane) * LOCAL_X + place.tile_column] = columns[lane];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  sum_slices(tile, memory->slice_totals, place.slice, SLICES, item % SLICE_SIZE, SLICE_SIZE);
  return place.has_outputs && place.slice == 0;
}
