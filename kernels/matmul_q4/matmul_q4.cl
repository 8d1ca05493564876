// Multiplies by 4-bit weights. A work-group has one tile, and its LOCAL_X work-items share the blocks, so
// that even a single row keeps a GPU's memory busy.
#include "../internal/gemm_store_cl.h"
#include "operands_cl.h"

kernel __attribute__((reqd_work_group_size(LOCAL_X, 1, 1))) void matmul_q4(PRODUCT_PARAMETERS) {
  local totalv slice_totals[LOCAL_X * TILE_ROWS];
  const uint tiles_down = (m + TILE_ROWS - 1) / TILE_ROWS;
  const uint group = get_group_id(0);
  const int first_row = group % tiles_down * TILE_ROWS;
  const int panel = group / tiles_down;
  const int slice = get_local_id(0);

  Tile tile = empty_tile();
  for (int block = slice; block < blocks; block += LOCAL_X) {
    // Rows past the end repeat the last one, and are not stored.
    int src_blocks[TILE_ROWS];
    FOR_EACH_ROW(row) src_blocks[row] = min(first_row + row, m - 1) * blocks + block;
    const int line = panel * blocks + block;
    Tile sums = empty_tile();
#pragma unroll
    for (int quad = 0; quad < BLOCK_TERMS / 4; ++quad) {
      float4 quads[TILE_ROWS];
      FOR_EACH_ROW(row) {
        // A block's sum of levels times weights is exact in float, which most GPUs multiply fastest.
        const int index = src_blocks[row] * (BLOCK_TERMS / 4) + quad;
        quads[row] = QUANTIZE_SRC ? convert_float4(levels[index]) : load_four(src, index);
      }
      floatv weights[4];
      unpack_quad(weights, words[line * BLOCK_WORDS + quad / 2], quad % 2 * 4);
      add_quads(&sums, quads, weights);
    }
    const floatv scale = JOIN(vloada_half, VEC_SIZE)(line, scales);
    FOR_EACH_ROW(row) {
      tile.totals[row] += sums.totals[row] * (QUANTIZE_SRC ? scale * steps[src_blocks[row]] : scale);
    }
  }
  sum_slices(&tile, slice_totals, slice, LOCAL_X, 0, 1);
  const int column = panel * VEC_SIZE;
  if (slice == 0) store_activated(&tile, dst + first_row * n + column, n, m - first_row, n - column);
}
