// Convolves in register tiles, straight from global memory. That suits CPUs, and GPUs whose local memory is
// only cache. A work-group takes one panel of weights across, and tiles of pixels down.
#include "conv_output_cl.h"

// Taps in the padding read `blank`, a pixel of real zeros, so that the inner loop has no test.
kernel void prepare_conv(PACK_PARAMETERS, global STORED_TYPE* blank, int blank_step, int src_zero_point) {
  pack_weight(PACK_ARGUMENTS);
  if (get_global_id(0) < channels && get_global_id(1) == 0)
    blank[get_global_id(0) * blank_step] = src_zero_point;
}

kernel void conv(const global DATA_TYPE* src, const global DATA_TYPE* packed, int src_zero_point,
                 int weights_zero_point, OUTPUT_PARAMETERS, SHAPE_PARAMETERS, int channels_last,
                 const global DATA_TYPE* blank GENERAL_PARAMETERS(const global DATA_TYPE*)) {
  const ConvShape shape = in_groups(GIVEN_SHAPE(channels_last), IF_GENERAL(groups, 1));
  const OutputShape output =
      output_shape(shape, channels_last, IF_GENERAL(residual, 0), IF_GENERAL(slopes, 0));
  const int panel_width = get_local_size(0) * VEC_SIZE;
  const int panels = (group_outputs(shape) + panel_width - 1) / panel_width;
  const int group = get_group_id(0);
  const int first_channel = group % panels * panel_width;
  const int column = get_local_id(0) * VEC_SIZE;
  const int first_pixel = (group / panels * get_local_size(1) + get_local_id(1)) * TILE_ROWS;
  if (first_pixel >= output.rows || first_channel + column >= group_outputs(shape)) return;
  src += channel_group() * channels * channel_step(shape, channels_last);
  packed += (long)channel_group() * panels * panel_width * kernel_h * kernel_w * channels;

  // Rows past the end repeat the last pixel, and are not stored.
  Window windows[TILE_ROWS];
  FOR_EACH_ROW(row) windows[row] = window_of(shape, min(first_pixel + row, output.rows - 1));
  SourceRows rows = {.length = channels, .step = channel_step(shape, channels_last)};
  rows.in_quads = lies_in_quads(src, channels, rows.step) && lies_in_quads(blank, channels, rows.step);

  const ZeroPoints zero_points = {src_zero_point, weights_zero_point};
  const global DATA_TYPE* weights = packed + (long)first_channel * kernel_h * kernel_w * channels + column;
  Tile tile = empty_tile();
  for (int tap_row = 0; tap_row < kernel_h; ++tap_row) {
    for (int tap_column = 0; tap_column < kernel_w; ++tap_column) {
      FOR_EACH_ROW(row) {
        const int index = tap_index(shape, windows[row], tap_row, tap_column, channels_last);
        rows.starts[row] = index < 0 ? blank : src + index;
      }
      add_rows(&tile, &rows, weights, panel_width, zero_points, 0, 1);
      weights += (long)channels * panel_width;
    }
  }
  settle(&tile);
  store_tile(&tile, output, first_pixel, channel_group() * group_outputs(shape) + first_channel + column,
             OUTPUT_ARGUMENTS);
}
