// Computes a strip by VEC_SIZE output channels in each work-item. A work-group takes one panel of weights
// across, and strips down.
#include "../internal/gemm_store_cl.h"
#include "strip.h"

// Taps outside the image read `blank`, a pixel of zeros, so that the inner loop has no test.
kernel void prepare_transposed_conv(const global STORED_TYPE* weights, global STORED_TYPE* packed,
                                    global STORED_TYPE* blank, int out_channels, int c, int taps,
                                    int panel_width) {
  pack_weight(weights, packed, out_channels, c, taps, true, 0, panel_width, c, taps * c);
  if (get_global_id(0) < c) blank[get_global_id(0)] = 0;
}

kernel void transposed_conv(const global DATA_TYPE* src, const global DATA_TYPE* packed,
                            const global DATA_TYPE* bias, global DATA_TYPE* dst, GEOMETRY_PARAMETERS,
                            const global DATA_TYPE* blank, int strips) {
  const Geometry shape = {GEOMETRY_ARGUMENTS};
  const int panel_width = get_local_size(0) * VEC_SIZE;
  const int panels = (out_channels + panel_width - 1) / panel_width;
  const int group = get_group_id(0);
  const int lane = get_local_id(0) * VEC_SIZE;
  const int channel = group % panels * panel_width + lane;
  const int index = group / panels * get_local_size(1) + get_local_id(1);
  const Strip strip = strip_of(shape, index);
  if (index >= strips || strip.pixels == 0 || channel >= out_channels) return;

  const global DATA_TYPE* panel = packed + (long)(channel - lane) * kernel_h * kernel_w * c + lane;
  SourceRows rows = {
      .length = c, .step = 1, .in_quads = lies_in_quads(src, c, 1) && lies_in_quads(blank, c, 1)};
  const ZeroPoints none = {0, 0};
  Tile tile = empty_tile();
  if (bias != 0) {
    const floatv biases = load_floats(bias + channel, lanes_within(out_channels - channel));
    FOR_EACH_ROW(row) tile.totals[row] = biases;
  }
  for (int tap_row = 0; tap_row < kernel_h; ++tap_row) {
    const int y = source_row(shape, strip, tap_row);
    for (int tap_column = 0; y >= 0 && tap_column < kernel_w; ++tap_column) {
      const int x = source_column(shape, strip, tap_column);
      if (x >= w) continue;
      FOR_EACH_ROW(row) rows.starts[row] = x + row >= 0 && x + row < w ? src + (y * w + x + row) * c : blank;
      add_rows(&tile, &rows, panel + (long)(tap_row * kernel_w + tap_column) * c * panel_width, panel_width,
               none, 0, 1);
    }
  }
  settle(&tile);
  store_activated(&tile, dst + strip_start(shape, strip) + channel, stride_w * out_channels, strip.pixels,
                  out_channels - channel);
}
