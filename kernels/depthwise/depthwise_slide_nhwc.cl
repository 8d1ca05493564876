// Convolves a square filter in NHWC. A work-item slides down `band` rows of TILE_W outputs, so it sets up its
// filter once, and loads and converts each row of the input once. It needs more registers than a patch does.
#include "arithmetic_cl.h"
#include "tile_cl.h"

#if QUANTIZED
#include "../internal/bytes_cl.h"

// Up to 64 products of bytes sum to less than 2^22, so floats hold them exactly, and GPUs multiply floats at
// least twice as fast. A sum starts from ROUNDING_BIAS, whose low bits then hold it as an integer.
static inline floatv first_sum(const Channels* channels) { return ROUNDING_BIAS; }
static inline floatv input_factors(const Layer* layer, wordv words) {
  return less_zero_point(words, layer->src_zero_point);
}
static inline floatv weight_factors(const Layer* layer, wordv words) {
  return less_zero_point(words ^ pack_words((storedv)((DATA_TYPE)layer->weights_flip)),
                         layer->weights_zero_point);
}
static inline wordv finished_words(const Layer* layer, const Channels* channels, floatv sum) {
  const uintv accumulator =
      REINTERPRET(uint, sum) + (REINTERPRET(uint, channels->bias) - as_uint(ROUNDING_BIAS));
  return low_bytes(requantize_lanes(REINTERPRET(int, accumulator), channels->multiplier, channels->shift,
                                    layer->dst_zero_point, layer->out_min, layer->out_max));
}
#else
static inline floatv first_sum(const Channels* channels) { return channels->bias; }
static inline floatv input_factors(const Layer* layer, wordv words) { return to_floats(unpack_words(words)); }
static inline floatv weight_factors(const Layer* layer, wordv words) { return input_factors(layer, words); }
static inline wordv finished_words(const Layer* layer, const Channels* channels, floatv sum) {
  return pack_words(finish_sums(layer, channels, sum));
}
#endif

#define PATCH_W PATCH_EXTENT(TILE_W)
// A step takes STRIDE rows of the input, which feed this many rows of the output.
#define OPEN_ROWS ((FILTER_SIDE + STRIDE - 1) / STRIDE)
#define FOR_EACH_DOWN(index, count) _Pragma("unroll") for (int index = count - 1; index >= 0; --index)

// The sums of the open rows, of which the newest is the first.
typedef floatv Sums[OPEN_ROWS][TILE_W];

// Loads a step's rows, from `top` on and before `end`. `first` is the index of their first element.
ALWAYS_INLINE void load_step(const Layer* layer, wordv inputs[STRIDE][PATCH_W], uint first, int top, int end,
                             int left) {
  FOR_EACH(row, STRIDE) FOR_EACH(column, PATCH_W) {
    const bool exists = is_within(top + row, end) & is_within(left + column, layer->src_w);
    const uint index = first + ((uint)row * layer->src_w + column) * layer->dst_c;
    inputs[row][column] = load_words_or_pad(layer, layer->src + index, exists, true);
  }
}

ALWAYS_INLINE void open_row(Sums sums, const Channels* channels) {
  FOR_EACH_DOWN(open, OPEN_ROWS)
  FOR_EACH(x, TILE_W) sums[open][x] = open > 0 ? sums[max(open - 1, 0)][x] : first_sum(channels);
}

// The oldest row goes first, so that each sum can move into the register that the one before has left.
ALWAYS_INLINE void add_step(Sums sums, floatv inputs[STRIDE][PATCH_W], const floatv* filter) {
  FOR_EACH(row, STRIDE) FOR_EACH(tap_x, FILTER_SIDE) FOR_EACH_DOWN(open, OPEN_ROWS) FOR_EACH(x, TILE_W) {
    const int tap_y = open * STRIDE + row;
    if (tap_y < FILTER_SIDE)
      sums[open][x] += inputs[row][x * STRIDE + tap_x] * filter[tap_y * FILTER_SIDE + tap_x];
  }
}

ALWAYS_INLINE void store_oldest_row(const Layer* layer, const Channels* channels, Sums sums, Tile tile,
                                    int y) {
  if (y < 0) return;
  const uint first =
      ((tile.sample * layer->dst_h + tile.y + y) * layer->dst_w + tile.x) * layer->dst_c + tile.channel;
  FOR_EACH(x, TILE_W) {
    const wordv words = finished_words(layer, channels, sums[OPEN_ROWS - 1][x]);
    if (tile.x + x < layer->dst_w) store_words(layer->dst + (first + (uint)x * layer->dst_c), words);
  }
}

kernel void depthwise_slide_nhwc(LAYER_PARAMETERS, int band) {
  const Layer layer = {LAYER_ARGUMENTS};
  const Tile tile = nhwc_tile(&layer, band, TILE_W);
  if (tile.sample >= batch) return;
  const int rows = min(band, dst_h - tile.y);
  const int left = tile.x * STRIDE - pad_left;
  const int end = clamp((tile.y + rows - 1) * STRIDE - pad_top + FILTER_SIDE, 0, src_h);
  // Each step finishes row y of the band. The first ones finish none, and are left out if they lie in the
  // padding.
  int y = 1 - OPEN_ROWS + clamp((pad_top - tile.y * STRIDE) / STRIDE, 0, OPEN_ROWS - 1);
  int top = (tile.y + y + OPEN_ROWS - 1) * STRIDE - pad_top;
  uint first = ((tile.sample * src_h + top) * src_w + left) * dst_c + tile.channel;
  wordv inputs[STRIDE][PATCH_W];
  load_step(&layer, inputs, first, top, end, left);

  floatv filter[FILTER_TAPS];
  FOR_EACH(tap, FILTER_TAPS)
  filter[tap] = weight_factors(&layer, load_words(weights + (uint)(tap * dst_c + tile.channel)));
  const Channels channels = load_channels(&layer, tile.channel, VEC_SIZE);
  Sums sums;
  FOR_EACH(open, OPEN_ROWS) FOR_EACH(x, TILE_W) sums[open][x] = first_sum(&channels);

#pragma unroll 1
  for (; y < rows && top < end; ++y) {
    floatv factors[STRIDE][PATCH_W];
    FOR_EACH(row, STRIDE)
    FOR_EACH(column, PATCH_W) factors[row][column] = input_factors(&layer, inputs[row][column]);
    // The next step's loads are in flight while this one is multiplied.
    top += STRIDE;
    first += (uint)STRIDE * src_w * dst_c;
    load_step(&layer, inputs, first, top, end, left);
    open_row(sums, &channels);
    add_step(sums, factors, filter);
    store_oldest_row(&layer, &channels, sums, tile, y);
  }
#pragma unroll 1
  for (; y < rows; ++y) {
    open_row(sums, &channels);
    store_oldest_row(&layer, &channels, sums, tile, y);
  }
}
