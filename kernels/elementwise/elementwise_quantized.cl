// dst = function(lhs, rhs) for the 8-bit types, computed in float. out_min and out_max are the activation.
#include "binary_cl.h"
#include "function_cl.h"
#include "quantized_cl.h"

kernel void elementwise_quantized(BINARY_PARAMETERS(global), float lhs_scale, int lhs_zero_point,
                                  float rhs_scale, int rhs_zero_point, float dst_inverse_scale,
                                  int dst_zero_point, int out_min, int out_max) {
  COMBINE_PIECES(quantize(combine(dequantize(LOADED(lhs), lhs_scale, lhs_zero_point),
                                  dequantize(LOADED(rhs), rhs_scale, rhs_zero_point)),
                          dst_inverse_scale, dst_zero_point, out_min, out_max));
}
