// Computes dst = function(lhs, rhs) for the 8-bit types. Sums are in fixed point where their scales allow it,
// and all else is in float. out_min and out_max are the activation.
#include "../internal/requantize_neon.h"
#include "binary_neon.h"
#include "fixed_point_sum_neon.h"
#include "function_neon.h"

extern "C" void prepare_sum(FixedPointSum* sum, float lhs_scale, float rhs_scale, float dst_scale) {
  *sum = fixed_point_sum(double{lhs_scale} / dst_scale, double{rhs_scale} / dst_scale);
  if (FUNCTION_SUB) sum->right_factor = static_cast<int16_t>(-sum->right_factor);
}

extern "C" [[gnu::flatten]] void elementwise_quantized(BINARY_PARAMETERS, float lhs_scale, int lhs_zero_point,
                                                       float rhs_scale, int rhs_zero_point,
                                                       float dst_inverse_scale, int dst_zero_point,
                                                       int out_min, int out_max,
                                                       const FixedPointSum* prepared) {
  const ActivatedStage<DATA_TYPE> output(dst_zero_point, out_min, out_max);
  if ((FUNCTION_ADD || FUNCTION_SUB) && prepared->multiplier != 0) {
    const FixedPointSum sum = *prepared;
    return map_binary(BINARY_ARGUMENTS, [&](Register<DATA_TYPE> left, Register<DATA_TYPE> right) {
      return output.pack(
          sum(less_zero_point_low(left, lhs_zero_point), less_zero_point_low(right, rhs_zero_point)),
          sum(less_zero_point_high(left, lhs_zero_point), less_zero_point_high(right, rhs_zero_point)));
    });
  }
  map_binary(BINARY_ARGUMENTS, [&](Register<DATA_TYPE> left, Register<DATA_TYPE> right) {
    const auto steps = [&](int part) {
#if FUNCTION_MUL
      const int32x4_t product = vmull_s16(less_zero_point(left, lhs_zero_point, part),
                                          less_zero_point(right, rhs_zero_point, part));
      return quantize(vcvtq_f32_s32(product), lhs_scale * dst_inverse_scale * rhs_scale);
#else
      const float32x4_t x = float_steps(left, lhs_zero_point, part);
      const float32x4_t y = float_steps(right, rhs_zero_point, part);
#if FUNCTION_ADD || FUNCTION_SUB
      // These are linear, so the output's scale can go into those of the inputs.
      return vcvtaq_s32_f32(combine(x * (lhs_scale * dst_inverse_scale), y * (rhs_scale * dst_inverse_scale)));
#else
      return quantize(combine(x * lhs_scale, y * rhs_scale), dst_inverse_scale);
#endif
#endif
    };
    return output.pack(steps(0), steps(1), steps(2), steps(3));
  });
}
