// Convolves a square filter in NHWC, with one multiply-add for each tap.
#include "window_cl.h"

typedef struct {
  termv taps[FILTER_TAPS];
} Filter;

ALWAYS_INLINE void set_up_filter(const Layer* layer, Filter* filter, Channels* channels,
                                 const storedv* weights) {
#pragma unroll
  for (int tap = 0; tap < FILTER_TAPS; ++tap) filter->taps[tap] = weight_terms(layer, weights[tap]);
}

ALWAYS_INLINE termv add_row(const Layer* layer, const Filter* filter, termv sum, const storedv* patch_row,
                            int tap_y, int x) {
#pragma unroll
  for (int tap_x = 0; tap_x < FILTER_SIDE; ++tap_x) {
    sum = add_products(sum, input_terms(layer, patch_row[x * STRIDE + tap_x]),
                       filter->taps[tap_y * FILTER_SIDE + tap_x]);
  }
  return sum;
}

#include "patch_nhwc_cl.h"

kernel void depthwise_patch_nhwc(LAYER_PARAMETERS) {
  const Layer layer = {LAYER_ARGUMENTS};
  convolve_patch_nhwc(&layer);
}
