// Convolves a square filter in NCHW. A work-item reads a patch of one plane once, for TILE_H rows of VEC_SIZE
// outputs.
#include "arithmetic_cl.h"
#include "tile_cl.h"

#define PATCH_W PATCH_EXTENT(VEC_SIZE)

static inline real input_or_zero(const Layer* layer, const global DATA_TYPE* line, int column,
                                 bool is_needed) {
  return (is_needed & is_within(column, layer->src_w)) ? (real)load_float(line + column) : (real)0;
}

// With a left pad of 0 or 1 and rows of whole vectors, all of the patch but its ends is aligned vectors.
ALWAYS_INLINE void load_aligned_row(const Layer* layer, const global DATA_TYPE* line, bool exists, int x,
                                    real* patch_row) {
  const bool is_padded = layer->pad_left == 1;
  const int body = x * STRIDE;
  real columns[PATCH_W + 1];
  columns[0] = input_or_zero(layer, line, body - 1, exists & is_padded);
#pragma unroll
  for (int offset = 0; offset < STRIDE * VEC_SIZE; offset += VEC_SIZE) {
    const storedv inputs =
        load_or_pad(layer, line + body + offset, exists & (body + offset < layer->src_w), true);
    VSTORE(to_reals(inputs), columns + 1 + offset);
  }
#pragma unroll
  for (int offset = STRIDE * VEC_SIZE; offset < PATCH_W; ++offset) {
    columns[1 + offset] = input_or_zero(layer, line, body + offset, exists & (offset + is_padded < PATCH_W));
  }
#pragma unroll
  for (int column = 0; column < PATCH_W; ++column)
    patch_row[column] = is_padded ? columns[column] : columns[column + 1];
}

ALWAYS_INLINE void load_any_row(const Layer* layer, const global DATA_TYPE* line, bool exists, int x,
                                real* patch_row) {
#pragma unroll
  for (int column = 0; column < PATCH_W; ++column) {
    patch_row[column] = input_or_zero(layer, line, x * STRIDE - layer->pad_left + column, exists);
  }
}

ALWAYS_INLINE realv add_row(realv sum, const real* patch_row, const real* weights) {
#pragma unroll
  for (int tap_x = 0; tap_x < FILTER_SIDE; ++tap_x) {
    real lanes[VEC_SIZE];
#pragma unroll
    for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = patch_row[lane * STRIDE + tap_x];
    sum = add_products(sum, VLOAD(lanes), (realv)(weights[tap_x]));
  }
  return sum;
}

ALWAYS_INLINE void add_patch(const Layer* layer, Tile tile, bool is_aligned, realv* sums) {
  real weights[FILTER_TAPS];
#pragma unroll
  for (int tap = 0; tap < FILTER_TAPS; ++tap)
    weights[tap] = (real)load_float(layer->weights + (long)tile.channel * FILTER_TAPS + tap);
  const int top = tile.y * STRIDE - layer->pad_top;
  const global DATA_TYPE* line = nchw_row(layer, tile.sample, tile.channel, top);
#pragma unroll
  for (int row = 0; row < PATCH_EXTENT(TILE_H); ++row, line += layer->src_w) {
    real patch_row[PATCH_W];
    if (is_aligned) {
      load_aligned_row(layer, line, is_within(top + row, layer->src_h), tile.x, patch_row);
    } else {
      load_any_row(layer, line, is_within(top + row, layer->src_h), tile.x, patch_row);
    }
#pragma unroll
    for (int y = 0; y < TILE_H; ++y) {
      const int tap_y = row - y * STRIDE;
      if (is_within(tap_y, FILTER_SIDE)) sums[y] = add_row(sums[y], patch_row, weights + tap_y * FILTER_SIDE);
    }
  }
}

kernel void depthwise_patch_nchw(LAYER_PARAMETERS) {
  const Layer layer = {LAYER_ARGUMENTS};
  const Tile tile = nchw_tile(&layer, TILE_H);
  if (tile.sample >= batch) return;
  const Channels channels = splat_channel(&layer, tile.channel);
  realv sums[TILE_H];
#pragma unroll
  for (int y = 0; y < TILE_H; ++y) sums[y] = channels.bias;
  // This is decided once for the launch, so that no branch lies between the loads.
  if (pad_left <= 1 && src_w % VEC_SIZE == 0 && is_word_aligned(src)) {
    add_patch(&layer, tile, true, sums);
  } else {
    add_patch(&layer, tile, false, sums);
  }
  global DATA_TYPE* outputs = nchw_output(&layer, tile);
#pragma unroll
  for (int y = 0; y < TILE_H; ++y, outputs += dst_w) {
    if (tile.y + y < dst_h) store_stored(outputs, finish_sums(&layer, &channels, sums[y]), dst_w - tile.x);
  }
}
