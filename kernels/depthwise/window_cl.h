// Computes one vector of outputs, for any geometry and alignment.
#pragma once

#include "arithmetic_cl.h"
#include "tile_cl.h"

// Loads line[indices], with padding for the indices outside its extent.
static inline storedv gather_inputs(const Layer* layer, const global DATA_TYPE* line, intv indices,
                                    int extent) {
  int index[VEC_SIZE];
  VSTORE(indices, index);
  STORED_TYPE lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    lanes[lane] =
        is_within(index[lane], extent) ? ((const global STORED_TYPE*)line)[index[lane]] : PADDING_OF(*layer);
  }
  return VLOAD(lanes);
}

// The lanes are channels. `multiplier` is the depth multiplier.
ALWAYS_INLINE void convolve_nhwc(const Layer* layer, Tile tile, int multiplier) {
  const int count = layer->dst_c - tile.channel;
  const Channels channels = load_channels(layer, tile.channel, count);
  intv sources = tile.channel + lane_numbers();
  if (multiplier > 1) sources /= multiplier;
  termv sum = channels.bias;
  for (int tap_y = 0; tap_y < layer->kernel_h; ++tap_y) {
    const int row = tile.y * layer->stride_h - layer->pad_top + tap_y * layer->dilation_h;
    if (!is_within(row, layer->src_h)) continue;
    for (int tap_x = 0; tap_x < layer->kernel_w; ++tap_x) {
      const int column = tile.x * layer->stride_w - layer->pad_left + tap_x * layer->dilation_w;
      if (!is_within(column, layer->src_w)) continue;
      const global DATA_TYPE* pixel = nhwc_pixel(layer, tile.sample, row, column);
      const storedv inputs = multiplier > 1 ? gather_inputs(layer, pixel, sources, layer->src_c)
                                            : load_stored(pixel + tile.channel, count);
      const long tap = (long)tap_y * layer->kernel_w + tap_x;
      const storedv weights = load_stored(layer->weights + tap * layer->dst_c + tile.channel, count);
      sum = add_products(sum, input_terms(layer, inputs), weight_terms(layer, weights));
    }
  }
  store_stored(nhwc_output(layer, tile), finish_sums(layer, &channels, sum), count);
}

// The lanes are columns.
ALWAYS_INLINE void convolve_nchw(const Layer* layer, Tile tile, int multiplier) {
  const Channels channels = splat_channel(layer, tile.channel);
  const int source = multiplier > 1 ? tile.channel / multiplier : tile.channel;
  termv sum = channels.bias;
  for (int tap_y = 0; tap_y < layer->kernel_h; ++tap_y) {
    const int row = tile.y * layer->stride_h - layer->pad_top + tap_y * layer->dilation_h;
    if (!is_within(row, layer->src_h)) continue;
    const global DATA_TYPE* line = nchw_row(layer, tile.sample, source, row);
    const global DATA_TYPE* weights =
        layer->weights + ((long)tile.channel * layer->kernel_h + tap_y) * layer->kernel_w;
    for (int tap_x = 0; tap_x < layer->kernel_w; ++tap_x) {
      const int column = tile.x * layer->stride_w - layer->pad_left + tap_x * layer->dilation_w;
      const bool is_contiguous = layer->stride_w == 1 && column >= 0 && column <= layer->src_w - VEC_SIZE;
      const storedv inputs =
          is_contiguous ? VLOAD((const global STORED_TYPE*)line + column)
                        : gather_inputs(layer, line, column + lane_numbers() * layer->stride_w, layer->src_w);
      sum = add_products(sum, input_terms(layer, inputs), weight_terms(layer, splat_stored(weights + tap_x)));
    }
  }
  store_stored(nchw_output(layer, tile), finish_sums(layer, &channels, sum), layer->dst_w - tile.x);
}
