// Convolves 3x3 in NHWC with one multiply-add for each tap.
#include "window_cl.h"

typedef struct {
  termv taps[9];
} Filter;

ALWAYS_INLINE void set_up_filter(const Layer* layer, Filter* filter, Channels* channels,
                                 const storedv* weights) {
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) filter->taps[tap] = weight_terms(layer, weights[tap]);
}

ALWAYS_INLINE termv add_row(const Layer* layer, const Filter* filter, termv sum, const storedv* patch_row,
                            int tap_y, int x) {
#pragma unroll
  for (int tap_x = 0; tap_x < 3; ++tap_x) {
    sum =
        add_products(sum, input_terms(layer, patch_row[x * STRIDE + tap_x]), filter->taps[tap_y * 3 + tap_x]);
  }
  return sum;
}

#include "patch_nhwc_cl.h"

kernel void depthwise_3x3_nhwc(LAYER_PARAMETERS) {
  const Layer layer = {LAYER_ARGUMENTS};
  convolve_3x3_nhwc(&layer);
}
