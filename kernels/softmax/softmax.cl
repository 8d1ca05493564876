// Computes the softmax of each row of src * scale + mask. mask may be null.
#include "../internal/reduce_row_cl.h"

typedef struct {
  const global DATA_TYPE* src;
  const global DATA_TYPE* mask;
  float scale;
} Logits;

ALWAYS_INLINE floatv load_logits(Logits logits, Row row, long step) {
  const int count = count_at(row, step);
  if (count <= 0) return -INFINITY;
  floatv x = load_floats(logits.src + column_at(row, step), count) * logits.scale;
  if (logits.mask) x += load_floats(logits.mask + column_at(row, step), count);
  return padded(x, count, -INFINITY);
}

ALWAYS_INLINE void store_weights(global DATA_TYPE* dst, Row row, long step, floatv weights) {
  store_stored(dst + column_at(row, step), from_floats(weights), count_at(row, step));
}

kernel void softmax(const global DATA_TYPE* src, long src_offset, long src_stride,
                    const global DATA_TYPE* mask, long mask_offset, long mask_stride, global DATA_TYPE* dst,
                    long dst_offset, long dst_stride, float scale, long rows, long n, int width) {
  local Scratch scratch;
  const Row row = find_row(rows, n, width);
  const Logits logits = {at_bytes(src, src_offset + row.index * src_stride),
                         mask ? at_bytes(mask, mask_offset + row.index * mask_stride) : 0, scale};
  dst = at_bytes(dst, dst_offset + row.index * dst_stride);

  // What does not fit into the registers is summed against a running maximum. That starts at a finite value,
  // since the difference of two infinities is NaN.
  float running_peak = -FLT_MAX;
  floatv sum = 0.0f;
  for (long step = KEPT; count_at(row, step) > 0; ++step) {
    const floatv x = load_logits(logits, row, step);
    const float raised = fmax(running_peak, reduce_lanes(MAXIMUM, x));
    sum = sum * exp(running_peak - raised) + exp(x - raised);
    running_peak = raised;
  }

  floatv kept[KEPT];
  floatv peaks = running_peak;
#pragma unroll
  for (int step = 0; step < KEPT; ++step) kept[step] = load_logits(logits, row, step);
#pragma unroll
  for (int step = 0; step < KEPT; ++step) peaks = fmax(peaks, kept[step]);
  const float peak = reduce_row(MAXIMUM, peaks, row, &scratch);

  sum *= exp(running_peak - peak);
#pragma unroll
  for (int step = 0; step < KEPT; ++step) {
    if (count_at(row, step) > 0) {
      kept[step] = exp(kept[step] - peak);
      sum += kept[step];
    }
  }
  const float inverse = 1.0f / reduce_row(SUM, sum, row, &scratch);

#pragma unroll
  for (int step = 0; step < KEPT; ++step) {
    if (count_at(row, step) > 0) store_weights(dst, row, step, kept[step] * inverse);
  }
  for (long step = KEPT; count_at(row, step) > 0; ++step)
    store_weights(dst, row, step, exp(load_logits(logits, row, step) - peak) * inverse);
}
