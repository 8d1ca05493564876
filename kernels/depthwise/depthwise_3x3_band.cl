// Convolves 3x3 in NHWC for CPUs. A work-item walks TILE_H whole rows of the output in memory order, which
// prefetchers follow, and finds a tile's addresses once for all its channels.
#include "arithmetic_cl.h"
#include "tile_cl.h"

#define PATCH_H PATCH_EXTENT(TILE_H)
#define PATCH_W PATCH_EXTENT(TILE_W)

typedef struct {
  // Padding points at a pixel of zeros, so that no load needs a branch.
  const global DATA_TYPE* inputs[PATCH_H][PATCH_W];
  global DATA_TYPE* outputs;
  int rows;
  int columns;
} Patch;

// A CPU moves a whole vector at any element's address in one instruction, so this kernel tests no alignment.
typedef struct __attribute__((packed)) {
  storedv value;
} Unaligned;

ALWAYS_INLINE realv load_channels_at(const global DATA_TYPE* address, int count) {
  return to_reals(count == VEC_SIZE ? ((const global Unaligned*)address)->value
                                    : load_stored(address, count));
}

ALWAYS_INLINE void store_channels_at(global DATA_TYPE* address, realv value, int count) {
  if (count == VEC_SIZE) {
    ((global Unaligned*)address)->value = from_reals(value);
  } else {
    store_stored(address, from_reals(value), count);
  }
}

kernel void clear_pixel(global STORED_TYPE* blank, int channels) {
  if (get_global_id(0) < channels) blank[get_global_id(0)] = 0;
}

ALWAYS_INLINE void convolve_channels(const Layer* layer, const Patch* patch, long channel, int count) {
  const long pixel_step = layer->dst_c;
  const realv bias = layer->bias ? load_channels_at(layer->bias + channel, count) : (realv)(0);
  realv sums[TILE_H][TILE_W];
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
    const realv weight = load_channels_at(layer->weights + tap * pixel_step + channel, count);
#pragma unroll
    for (int output = 0; output < TILE_H * TILE_W; ++output) {
      const int y = output / TILE_W;
      const int x = output % TILE_W;
      const global DATA_TYPE* pixel = patch->inputs[y * STRIDE + tap / 3][x * STRIDE + tap % 3];
      sums[y][x] = load_channels_at(pixel + channel, count) * weight + (tap == 0 ? bias : sums[y][x]);
    }
  }
#pragma unroll
  for (int output = 0; output < TILE_H * TILE_W; ++output) {
    const int y = output / TILE_W;
    const int x = output % TILE_W;
    if (y >= patch->rows || x >= patch->columns) continue;
    const realv sum = sums[y][x];
    store_channels_at(patch->outputs + ((long)y * layer->dst_w + x) * pixel_step + channel,
                      ACTIVATE(realv, sum), count);
  }
}

ALWAYS_INLINE Patch patch_of(const Layer* layer, Tile tile, const global DATA_TYPE* blank) {
  Patch patch;
#pragma unroll
  for (int input = 0; input < PATCH_H * PATCH_W; ++input) {
    const int row = tile.y * STRIDE - layer->pad_top + input / PATCH_W;
    const int column = tile.x * STRIDE - layer->pad_left + input % PATCH_W;
    const bool exists = is_within(row, layer->src_h) & is_within(column, layer->src_w);
    patch.inputs[input / PATCH_W][input % PATCH_W] =
        exists ? nhwc_pixel(layer, tile.sample, row, column) : blank;
  }
  patch.outputs = nhwc_output(layer, tile);
  patch.rows = layer->dst_h - tile.y;
  patch.columns = layer->dst_w - tile.x;
  return patch;
}

kernel void depthwise_3x3_band(LAYER_PARAMETERS, const global DATA_TYPE* restrict blank) {
  const Layer layer = {LAYER_ARGUMENTS};
  Tile tile = {(uint)get_global_id(0), 0, 0, 0};
  tile.y = take_coordinate(&tile.sample, dst_h, TILE_H);
  for (; tile.x < dst_w; tile.x += TILE_W) {
    const Patch patch = patch_of(&layer, tile, blank);
    long channel = 0;
    for (; channel + VEC_SIZE <= dst_c; channel += VEC_SIZE)
      convolve_channels(&layer, &patch, channel, VEC_SIZE);
    if (channel < dst_c) convolve_channels(&layer, &patch, channel, dst_c % VEC_SIZE);
  }
}
