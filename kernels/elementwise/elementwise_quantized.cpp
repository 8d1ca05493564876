// Computes dst = function(lhs, rhs) for the 8-bit types, computed in float. out_min and out_max are the
// activation.
#include "../internal/quantized_neon.h"
#include "binary_neon.h"
#include "function_neon.h"

extern "C" [[gnu::flatten]] void elementwise_quantized(BINARY_PARAMETERS, float lhs_scale, int lhs_zero_point,
                                                       float rhs_scale, int rhs_zero_point,
                                                       float dst_inverse_scale, int dst_zero_point,
                                                       int out_min, int out_max) {
  const OutputStage<DATA_TYPE> output(dst_zero_point, out_min, out_max);
  map_binary(BINARY_ARGUMENTS, [&](Register<DATA_TYPE> left, Register<DATA_TYPE> right) {
    const float32x4x4_t x = dequantize(left, lhs_scale, lhs_zero_point);
    const float32x4x4_t y = dequantize(right, rhs_scale, rhs_zero_point);
    const auto steps = [&](int part) {
      return quantize(combine(x.val[part], y.val[part]), dst_inverse_scale);
    };
    return output.pack(steps(0), steps(1), steps(2), steps(3));
  });
}
