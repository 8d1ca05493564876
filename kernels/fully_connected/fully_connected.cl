// Computes a fully connected layer for few samples, where reading the weights is the cost. A work-group has
// one tile, and its LOCAL_X work-items share the sums, so that even a single sample keeps a GPU's memory
// busy.
#include "../internal/gemm_output_cl.h"

kernel void prepare_fully_connected(PACK_PARAMETERS) { pack_weight(PACK_ARGUMENTS); }

kernel __attribute__((reqd_work_group_size(LOCAL_X, 1, 1))) void fully_connected(
    const global DATA_TYPE* src, const global DATA_TYPE* packed, int src_zero_point, int weights_zero_point,
    OUTPUT_PARAMETERS, int batch, int depth, int out_channels) {
  local totalv slice_totals[LOCAL_X * TILE_ROWS];
  const uint tiles_down = (batch + TILE_ROWS - 1) / TILE_ROWS;
  const uint group = get_group_id(0);
  const int first_sample = group % tiles_down * TILE_ROWS;
  const int channel = group / tiles_down * VEC_SIZE;
  const int slice = get_local_id(0);

  SourceRows rows = {.length = depth, .step = 1, .in_quads = lies_in_quads(src, depth, 1)};
  FOR_EACH_ROW(row) rows.starts[row] = src + min(first_sample + row, batch - 1) * depth;
  const ZeroPoints zero_points = {src_zero_point, weights_zero_point};
  Tile tile = empty_tile();
  add_rows(&tile, &rows, packed + (long)channel * depth, VEC_SIZE, zero_points, slice, LOCAL_X);
  settle(&tile);
  sum_slices(&tile, slice_totals, slice, LOCAL_X, 0, 1);

  const OutputShape output = {batch, out_channels, 1};
  if (slice == 0) store_tile(&tile, output, first_sample, channel, OUTPUT_ARGUMENTS);
}
