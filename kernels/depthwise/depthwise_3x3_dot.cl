// Convolves 8-bit 3x3 in NHWC with cl_khr_integer_dot_product, in one dot product for each row of the filter.
// Its operands are the stored bytes, so the zero points are taken off afterwards:
//   sum (x - zx)(w - zw) = sum x w - sum x zw - zx sum (w - zw)
#include "window_cl.h"

// A quad is four neighbouring columns of one channel.
typedef JOIN(DATA_TYPE, 4) quad;

typedef struct {
  quad lanes[VEC_SIZE];
} Quads;

typedef struct {
  Quads rows[3];
} Filter;

ALWAYS_INLINE void interleave(Quads* quads, storedv first, storedv second, storedv third, storedv fourth) {
  DATA_TYPE columns[4][VEC_SIZE];
  VSTORE(first, columns[0]);
  VSTORE(second, columns[1]);
  VSTORE(third, columns[2]);
  VSTORE(fourth, columns[3]);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    quads->lanes[lane] = (quad)(columns[0][lane], columns[1][lane], columns[2][lane], columns[3][lane]);
  }
}

ALWAYS_INLINE void set_up_filter(const Layer* layer, Filter* filter, Channels* channels,
                                 const storedv* weights) {
#pragma unroll
  for (int tap_y = 0; tap_y < 3; ++tap_y, weights += 3) {
    interleave(&filter->rows[tap_y], flipped_weights(layer, weights[0]), flipped_weights(layer, weights[1]),
               flipped_weights(layer, weights[2]), (storedv)(0));
    channels->bias -=
        layer->src_zero_point *
        (weight_terms(layer, weights[0]) + weight_terms(layer, weights[1]) + weight_terms(layer, weights[2]));
  }
}

ALWAYS_INLINE termv add_row(const Layer* layer, const Filter* filter, termv sum, const storedv* patch_row,
                            int tap_y, int x) {
  // At stride 1, four columns serve two outputs: the odd one moves its weights up a place.
  const bool is_moved = STRIDE == 1 && x % 2 == 1;
  const int first = x * STRIDE - is_moved;
  Quads inputs;
  interleave(&inputs, patch_row[first], patch_row[first + 1], patch_row[first + 2],
             patch_row[first + 3 < PATCH_EXTENT(TILE_W) ? first + 3 : first]);
  quad zero_points = (quad)((DATA_TYPE)layer->weights_zero_point);
  zero_points.w = 0;
  int products[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    const quad weights = filter->rows[tap_y].lanes[lane];
    products[lane] = (int)dot(inputs.lanes[lane], is_moved ? weights.wxyz : weights) -
                     (int)dot(inputs.lanes[lane], is_moved ? zero_points.wxyz : zero_points);
  }
  return sum + VLOAD(products);
}

#include "patch_nhwc_cl.h"

kernel void depthwise_3x3_dot(LAYER_PARAMETERS) {
  const Layer layer = {LAYER_ARGUMENTS};
  convolve_patch_nhwc(&layer);
}
