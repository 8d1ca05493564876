// This file holds all that differs between the float and the 8-bit kernels. A term is a factor of a product
// or a sum of them: a real number, or an integer less its zero point. Padding is a term of 0 in both.
#pragma once

#include "../internal/quantized_cl.h"
#include "activation_cl.h"
#include "layer.h"

#if QUANTIZED

typedef intv termv;

// This says what VEC_SIZE sums start from, and how they are scaled.
typedef struct {
  intv bias;
  intv multiplier;
  intv shift;
} Channels;

static inline termv input_terms(const Layer* layer, storedv value) {
  return CONVERT(int, value) - layer->src_zero_point;
}

static inline storedv flipped_weights(const Layer* layer, storedv value) {
  return value ^ (storedv)((DATA_TYPE)layer->weights_flip);
}

static inline termv weight_terms(const Layer* layer, storedv value) {
  return CONVERT(int, flipped_weights(layer, value)) - layer->weights_zero_point;
}

static inline termv add_products(termv sum, termv inputs, termv weights) { return sum + inputs * weights; }

static inline Channels load_channels(const Layer* layer, int first, int count) {
  const Channels channels = {layer->bias ? load_ints(layer->bias + first, count) : (intv)(0),
                             load_ints(layer->multipliers + first, count),
                             load_ints(layer->shifts + first, count)};
  return channels;
}

static inline Channels splat_channel(const Layer* layer, int channel) {
  const Channels channels = {(intv)(layer->bias ? layer->bias[channel] : 0),
                             (intv)(layer->multipliers[channel]), (intv)(layer->shifts[channel])};
  return channels;
}

static inline storedv finish_sums(const Layer* layer, const Channels* channels, termv sum) {
  return requantize(sum, channels->multiplier, channels->shift, layer->dst_zero_point, layer->out_min,
                    layer->out_max);
}

#else

typedef realv termv;

typedef struct {
  realv bias;
} Channels;

static inline termv input_terms(const Layer* layer, storedv value) { return to_reals(value); }
static inline termv weight_terms(const Layer* layer, storedv value) { return to_reals(value); }
static inline termv add_products(termv sum, termv inputs, termv weights) { return inputs * weights + sum; }

static inline Channels load_channels(const Layer* layer, int first, int count) {
  const Channels channels = {layer->bias ? load_reals(layer->bias + first, count) : (realv)(0)};
  return channels;
}

static inline Channels splat_channel(const Layer* layer, int channel) {
  const Channels channels = {(realv)(layer->bias ? (real)load_float(layer->bias + channel) : (real)0)};
  return channels;
}

static inline storedv finish_sums(const Layer* layer, const Channels* channels, termv sum) {
  return from_reals(ACTIVATE(realv, sum));
}

#endif
