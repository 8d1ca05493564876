// A Winograd convolution of 3x3 filters in NHWC transforms its input here, multiplies, and ends with
// winograd_output.cl. Each point is one matrix product, with a row for each tile of each sample.
//
// `points` is [point][sample][tile][channel], `filters` is [point][channel][out_channel], and `products` is
// [sample][point][tile][out_channel]. `depth` and `pitch` are the input and the output channels, rounded up
// to whole vectors.
#pragma once

#include "../internal/gemm_place_cl.h"
#include "../internal/gemm_tile_cl.h"
#include "winograd.h"

kernel void winograd_filters(const global float* weights, global float* filters, int channels,
                             int out_channels) {
  const int out_channel = get_global_id(0);
  const int channel = get_global_id(1);
  const bool exists = out_channel < out_channels && channel < channels;
  float taps[9];
  for (int tap = 0; tap < 9; ++tap)
    taps[tap] = exists ? weights[(out_channel * 9 + tap) * channels + channel] : 0;
  for (int point = 0; point < SIDE * SIDE; ++point) {
    filters[(point * get_global_size(1) + channel) * get_global_size(0) + out_channel] =
        transform_filter(taps, point);
  }
}

// A work-item transforms one tile of VEC_SIZE channels.
kernel void winograd_input(const global float* restrict src, global float* restrict points, int samples,
                           int height, int width, int channels, int depth, int pad_top, int pad_left,
                           int tiles_x, int tiles) {
  const int item = get_global_id(0);
  const int channel = item % (depth / VEC_SIZE) * VEC_SIZE;
  const int tile = item / (depth / VEC_SIZE) % tiles;
  const int sample = item / (depth / VEC_SIZE) / tiles;
  if (sample >= samples) return;
  const int top = tile / tiles_x * TILE_W - pad_top;
  const int left = tile % tiles_x * TILE_W - pad_left;

  realv across[SIDE][SIDE];
  FOR_EACH(row, SIDE) {
    realv line[SIDE];
    FOR_EACH(column, SIDE) {
      const int y = top + row;
      const int x = left + column;
      line[column] = (realv)(0.0f);
      if (y >= 0 && y < height && x >= 0 && x < width)
        line[column] =
            load_reals(src + ((sample * height + y) * width + x) * channels + channel, channels - channel);
    }
    transform_inputs(line, across[row]);
  }
  global float* first = points + (sample * tiles + tile) * depth + channel;
  FOR_EACH(column, SIDE) {
    realv line[SIDE];
    realv down[SIDE];
    FOR_EACH(row, SIDE) line[row] = across[row][column];
    transform_inputs(line, down);
    FOR_EACH(row, SIDE) store_aligned(first + (row * SIDE + column) * samples * tiles * depth, down[row]);
  }
}

#define PRODUCT_PARAMETERS                                                   \
  const global float *restrict points, const global float *restrict filters, \
      global float *restrict products, int samples, int tiles, int depth, int out_channels, int pitch

// The batch of products runs over the points, so `place.sample` is a point.
ALWAYS_INLINE void store_products(const Tile* sums, global float* products, Place place, int rows, int tiles,
                                  int out_channels) {
  FOR_EACH_ROW(index) {
    const uint row = place.first_row + index;
    const uint line = (row / tiles * SIDE * SIDE + place.sample) * tiles + row % tiles;
    if (row < rows)
      store_stored(products + line * out_channels + place.column, sums->totals[index],
                   out_channels - place.column);
  }
}
