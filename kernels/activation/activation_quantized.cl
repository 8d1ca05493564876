// dst = f(src) for the 8-bit types, computed in float. For activations that cost less than a look-up.
#include "activation_cl.h"
#include "quantized_cl.h"
#include "unary_cl.h"

PIECE_INLINE floatv activated(floatv x) { return ACTIVATE(floatv, x); }

kernel void activation_quantized(UNARY_PARAMETERS, float src_scale, int src_zero_point,
                                 float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  MAP_PIECE(quantize(activated(dequantize(LOADED, src_scale, src_zero_point)), dst_inverse_scale,
                     dst_zero_point, out_min, out_max));
}
