// With a square filter in NHWC, a work-item reads a patch of the input once, row by row, for TILE_H x TILE_W
// outputs of VEC_SIZE channels. The file that includes this one has defined how a row is multiplied:
//   Filter
//   void set_up_filter(layer, filter, channels, weights), which may add to the bias
//   termv add_row(layer, filter, sum, patch_row, tap_y, x)
#pragma once

#include "window_cl.h"

ALWAYS_INLINE void convolve_tile(const Layer* layer, Tile tile, bool is_aligned) {
  const long pixel_step = layer->dst_c;
  storedv weights[FILTER_TAPS];
#pragma unroll
  for (int tap = 0; tap < FILTER_TAPS; ++tap)
    weights[tap] = load_or_pad(layer, layer->weights + tap * pixel_step + tile.channel, true, is_aligned);
  Channels channels = load_channels(layer, tile.channel, VEC_SIZE);
  Filter filter;
  set_up_filter(layer, &filter, &channels, weights);

  const int top = tile.y * STRIDE - layer->pad_top;
  const int left = tile.x * STRIDE - layer->pad_left;
  const global DATA_TYPE* line = nhwc_pixel(layer, tile.sample, top, left) + tile.channel;
  termv sums[TILE_H][TILE_W];
#pragma unroll
  for (int row = 0; row < PATCH_EXTENT(TILE_H); ++row, line += layer->src_w * pixel_step) {
    storedv patch_row[PATCH_EXTENT(TILE_W)];
#pragma unroll
    for (int column = 0; column < PATCH_EXTENT(TILE_W); ++column) {
      const bool exists = is_within(top + row, layer->src_h) & is_within(left + column, layer->src_w);
      patch_row[column] = load_or_pad(layer, line + column * pixel_step, exists, is_aligned);
    }
#pragma unroll
    for (int tap_y = 0; tap_y < FILTER_SIDE; ++tap_y) {
      const int y = (row - tap_y) / STRIDE;
      if (y * STRIDE + tap_y != row || !is_within(y, TILE_H)) continue;
#pragma unroll
      for (int x = 0; x < TILE_W; ++x) {
        sums[y][x] = add_row(layer, &filter, tap_y == 0 ? channels.bias : sums[y][x], patch_row, tap_y, x);
      }
    }
  }

  global DATA_TYPE* outputs = nhwc_output(layer, tile);
#pragma unroll
  for (int y = 0; y < TILE_H; ++y, outputs += layer->dst_w * pixel_step) {
#pragma unroll
    for (int x = 0; x < TILE_W; ++x) {
      const storedv value = finish_sums(layer, &channels, sums[y][x]);
      const wordv words = pack_words(value);
      const bool exists = (tile.y + y < layer->dst_h) & (tile.x + x < layer->dst_w);
      if (exists && is_aligned) store_words(outputs + x * pixel_step, words);
      if (exists && !is_aligned) VSTORE(value, (global STORED_TYPE*)outputs + x * pixel_step);
    }
  }
}

ALWAYS_INLINE void convolve_patch_nhwc(const Layer* layer) {
  Tile tile = nhwc_tile(layer, TILE_H, TILE_W);
  if (tile.sample >= layer->batch) return;
  // This is decided once for the launch, so that no branch lies between the loads.
  if (layer->dst_c % VEC_SIZE == 0 && is_word_aligned(layer->src) && is_word_aligned(layer->weights) &&
      is_word_aligned(layer->dst)) {
    convolve_tile(layer, tile, true);
    return;
  }
// Bytes and native halves would not fit Mali's registers if they were loaded one by one.
#if !QUANTIZED && !NATIVE_HALF
  if (layer->dst_c >= VEC_SIZE) {
    // The last vector moves back to be whole. It then stores some of its neighbour's values again.
    tile.channel = min(tile.channel, layer->dst_c - VEC_SIZE);
    convolve_tile(layer, tile, false);
    return;
  }
#endif
  Tile pixel = tile;
  for (pixel.y = tile.y; pixel.y < min(tile.y + TILE_H, layer->dst_h); ++pixel.y) {
    for (pixel.x = tile.x; pixel.x < min(tile.x + TILE_W, layer->dst_w); ++pixel.x)
      convolve_nhwc(layer, pixel, 1);
  }
}
