// Computes sum = lhs + rhs and dst = sum * mul + add, for the 8-bit types. The sum goes on in float, not
// requantised. out_min and out_max are the activation.
#include "../internal/quantized_neon.h"
#include "operands_neon.h"

extern "C" [[gnu::flatten]] void add_mul_add_quantized(ADD_MUL_ADD_PARAMETERS, float lhs_scale,
                                                       int lhs_zero_point, float rhs_scale,
                                                       int rhs_zero_point, float sum_inverse_scale,
                                                       int sum_zero_point, int type_min,
                                                       float dst_inverse_scale, int dst_zero_point,
                                                       int out_min, int out_max) {
  const OutputStage<DATA_TYPE> sum_stage(sum_zero_point, type_min, type_min + 255);
  const OutputStage<DATA_TYPE> dst_stage(dst_zero_point, out_min, out_max);
  map_operands(ADD_MUL_ADD_ARGUMENTS, [&](Coefficients coefficients, auto left, auto right) {
    const float32x4x4_t x = dequantize(left, lhs_scale, lhs_zero_point);
    const float32x4x4_t y = dequantize(right, rhs_scale, rhs_zero_point);
    const auto total = [&](int64_t part) { return x.val[part] + y.val[part]; };
    const auto sum_steps = [&](int64_t part) { return quantize(total(part), sum_inverse_scale); };
    const auto dst_steps = [&](int64_t part) {
      return quantize(mul_add(coefficients.from_lane(part * kLanes<float>), total(part)), dst_inverse_scale);
    };
    return Outputs{dst_stage.pack(dst_steps(0), dst_steps(1), dst_steps(2), dst_steps(3)),
                   sum_stage.pack(sum_steps(0), sum_steps(1), sum_steps(2), sum_steps(3))};
  });
}
