// Computes rms_norm. With ADDS_RESIDUAL it is add_rms_norm, and with SUBTRACTS_MEAN it is layer_norm. gamma
// and beta may be null.
#include "activation_neon.h"
#include "normalization_neon.h"
#include "reduce_row_neon.h"

extern "C" [[gnu::flatten]] void row_norm(const DATA_TYPE* src, int64_t src_offset, int64_t src_stride,
                                          const DATA_TYPE* residual, int64_t residual_offset,
                                          int64_t residual_stride, const DATA_TYPE* gamma,
                                          const DATA_TYPE* beta, DATA_TYPE* dst, int64_t dst_offset,
                                          int64_t dst_stride, float epsilon, int64_t n, int64_t begin,
                                          int64_t end) {
  for (int64_t row = begin; row < end; ++row) {
    const auto inputs = [&](int64_t column, int64_t count) {
      const float32x4_t x = load_floats(at_bytes(src, src_offset + row * src_stride) + column, count);
      if (!ADDS_RESIDUAL) return x;
      return x + load_floats(at_bytes(residual, residual_offset + row * residual_stride) + column, count);
    };
    const float mean = SUBTRACTS_MEAN ? row_sum(n, inputs) / n : 0.0F;
    const float squares = row_sum(n, [&](int64_t column, int64_t count) {
      const float32x4_t x = inputs(column, count) - mean;
      return x * x;
    });
    const float32x4_t scale = 1.0F / square_root(vdupq_n_f32(squares / n + epsilon));
    write_row(at_bytes(dst, dst_offset + row * dst_stride), n, [&](int64_t column, int64_t count) {
      const float32x4_t x =
          (inputs(column, count) - mean) * scale * load_optional(gamma, column, count, 1.0F);
      return activate(SUBTRACTS_MEAN ? x + load_optional(beta, column, count, 0.0F) : x);
    });
  }
}
