// Computes the softmax of each row of src * scale + mask. mask may be null.
// The manifest forbids fusing, so that the largest logit less the peak is exactly 0.
#include "../internal/reduce_row_neon.h"
#include "math_neon.h"

template <typename Logits>
NEON_INLINE void softmax_row(DATA_TYPE* dst, int64_t n, const Logits& logits) {
  // Weights wait in dst for their total. Where that would round them, they are computed again.
  constexpr bool kStoresWeights = kLanes<DATA_TYPE> == kRealLanes;
  const realv peak = splat_real(row_maximum(n, logits));
  const auto weights = [&](int64_t column, int64_t count) {
    return exponential(logits(column, count) - peak);
  };
  const float total = row_sum(n, [&](int64_t column, int64_t count) {
    const realv x = weights(column, count);
    if (kStoresWeights) store_reals(dst + column, x, count);
    return x;
  });
  const realv inverse = splat_real(1.0F / total);
  write_row(dst, n, [&](int64_t column, int64_t count) {
    return (kStoresWeights ? load_reals(dst + column, count) : weights(column, count)) * inverse;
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
      return load_reals(input + column, count) * splat_real(scale);
    };
    if (mask == nullptr) {
      softmax_row(output, n, scaled);
    } else {
      const DATA_TYPE* bias = at_bytes(mask, mask_offset + row * mask_stride);
      softmax_row(output, n, [&](int64_t column, int64_t count) {
        return scaled(column, count) + load_reals(bias + column, count);
      });
    }
  }
}
