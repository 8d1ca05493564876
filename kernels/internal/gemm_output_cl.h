// Turns a tile of sums into outputs: the bias, then the activation or the requantisation.
#pragma once

#include "activation_cl.h"
#include "gemm_tile_cl.h"

#if IS_QUANTIZED
#include "quantized_cl.h"
#define BIAS_TYPE int
#else
#define BIAS_TYPE DATA_TYPE
#endif

// `bias` may be null. Float types use none of the parameters that follow it.
#define OUTPUT_PARAMETERS                                                             \
  global DATA_TYPE *dst, const global BIAS_TYPE *bias, const global int *multipliers, \
      const global int *shifts, int dst_zero_point, float out_min, float out_max
#define OUTPUT_ARGUMENTS dst, bias, multipliers, shifts, dst_zero_point, out_min, out_max

// dst is [rows / plane][channels][plane], so `plane` is 1 where the channels come last.
typedef struct {
  int rows;
  int channels;
  int plane;
  // How many of the channels, at their end, belong to later groups of a convolution.
  int later_channels;
  // These may be null. `residual` lies as dst does, and `slopes` has a PReLU's slope for each channel.
  const global DATA_TYPE* residual;
  const global DATA_TYPE* slopes;
} OutputShape;

static inline int output_index(OutputShape shape, int row, int channel) {
  return (row / shape.plane * shape.channels + channel) * shape.plane + row % shape.plane;
}

static inline floatv load_residual(OutputShape shape, int row, int channel, int count) {
  if (shape.plane == 1) return load_floats(shape.residual + row * shape.channels + channel, count);
  const global DATA_TYPE* first = shape.residual + output_index(shape, row, channel);
  float lanes[VEC_SIZE] = {0};
  for (int lane = 0; lane < count; ++lane) lanes[lane] = load_float(first + lane * shape.plane);
  return VLOAD(lanes);
}

static inline void store_channels(global DATA_TYPE* dst, OutputShape shape, int row, int channel,
                                  storedv value, int count) {
  if (shape.plane == 1) {
    store_stored(dst + row * shape.channels + channel, value, count);
    return;
  }
  STORED_TYPE lanes[VEC_SIZE];
  VSTORE(value, lanes);
  global STORED_TYPE* first = (global STORED_TYPE*)dst + output_index(shape, row, channel);
  for (int lane = 0; lane < count; ++lane) first[lane * shape.plane] = lanes[lane];
}

// Stores what lies within `shape`.
ALWAYS_INLINE void store_tile(const Tile* tile, OutputShape shape, int first_row, int channel,
                              OUTPUT_PARAMETERS) {
  const int count = lanes_within(shape.channels - shape.later_channels - channel);
  if (count <= 0) return;
#if IS_QUANTIZED
  const intv biases = bias != 0 ? load_ints(bias + channel, count) : (intv)(0);
  const intv multiplier = load_ints(multipliers + channel, count);
  const intv shift = load_ints(shifts + channel, count);
#else
  const floatv biases = bias != 0 ? load_floats(bias + channel, count) : (floatv)(0.0f);
  const floatv slopes = shape.slopes != 0 ? load_floats(shape.slopes + channel, count) : (floatv)(0.0f);
#endif
  // The loop below stays rolled, to build quickly. Indexing the tile there would take it out of registers.
  totalv totals[TILE_ROWS];
  FOR_EACH_ROW(row) totals[row] = tile->totals[row] + biases;
#if TILE_ROWS == 2
  // This is the default on Mali, which has no registers to spare for a rolled loop.
  FOR_EACH_ROW(row)
  if (row < shape.rows - first_row)
#else
#pragma unroll 1
  for (int row = 0; row < min(TILE_ROWS, shape.rows - first_row); ++row)
#endif
  {
    totalv total = totals[row];
#if IS_QUANTIZED
    const storedv value = requantize(total, multiplier, shift, dst_zero_point, (int)out_min, (int)out_max);
#else
    if (shape.residual != 0) total += load_residual(shape, first_row + row, channel, count);
    if (shape.slopes != 0) total = total > 0.0f ? total : total * slopes;
    const storedv value = from_floats(ACTIVATE(floatv, total));
#endif
    store_channels(dst, shape, first_row + row, channel, value, count);
  }
}
