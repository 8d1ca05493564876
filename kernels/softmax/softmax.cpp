// Computes the softmax of each row of src * scale + mask. mask may be null.
#include "../internal/reduce_row_neon.h"
#include "math_neon.h"

template <typename Logits>
NEON_INLINE void softmax_row(DATA_TYPE* dst, int64_t n, const Logits& logits) {
  // Floats wait in dst for their total. A narrower type would round twice, so its weights are computed again.
  constexpr bool kStoresWeights = sizeof(DATA_TYPE) == sizeof(float);
  const float peak = row_maximum(n, logits);
  const auto weights = [&](int64_t column, int64_t count) {
    return exponential(logits(column, count) - peak);
  };
  const float inverse = 1.0F / row_sum(n, [&](int64_t column, int64_t count) {
                          const float32x4_t x = weights(column, count);
                          if (kStoresWeights) store_floats(dst + column, x, count);
                          return x;
                        });
  write_row(dst, n, [&](int64_t column, int64_t count) {
    return (kStoresWeights ? load_floats(dst + column, count) : weights(column, count)) * inverse;
  });
}

extern "C" [[gnu::flatten]] void softmax(const DATA_TYPE* src, int64_t src_offset, int64_t src_stride,
                                         const DATA_TYPE* mask, int64_t mask_offset, int64_t mask_stride,
                                         DATA_TYPE* dst, int64_t dst_offset, int64_t dst_stride, float scale,
                                         int64_t n, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) {
    const DATA_TYPE* input = at_bytes(src, src_offset + row * src_stride);
    DATA_TYPE* output = at_bytes(dst, dst_offset + row * dst_stride);
    const auto scaled = [&](int64_t column, int64_t count) {
      return load_floats(input + column, count) * scale;
    };
    if (mask == nullptr) {
      softmax_row(output, n, scaled);
    } else {
      const DATA_TYPE* bias = at_bytes(mask, mask_offset + row * mask_stride);
      softmax_row(output, n, [&](int64_t column, int64_t count) {
        return scaled(column, count) + load_floats(bias + column, count);
      });
    }
  }
}
