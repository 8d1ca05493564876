// Computes the softmax of each row of src * scale + mask. mask may be null.
#include "../internal/reduce_row_cl.h"

typedef struct {
  const global DATA_TYPE* src;
  const global DATA_TYPE* mask;
  float scale;
} Logits;

// What a work-item knows of its own elements. Their weights are relative to their own peak.
typedef struct {
  float peak;
  float sum;
  floatv chunk[KEPT];
} Weights;

ALWAYS_INLINE void load_logits(floatv* x, Logits logits, Row row, int first, bool is_aligned) {
  FOR_EACH_VECTOR(vector) {
    x[vector] = load_step(logits.src, row, first + vector, is_aligned) * logits.scale +
                within_row(0.0f, -INFINITY, row, first + vector, is_aligned);
  }
  if (!logits.mask) return;
  FOR_EACH_VECTOR(vector) x[vector] += load_step(logits.mask, row, first + vector, is_aligned);
}

// exp2 is the cheaper on a GPU, and an output of 16 bits cannot show the rounding of its argument.
static inline floatv exponential(floatv x) { return STORED_BYTES == 2 ? exp2(x * M_LOG2E_F) : exp(x); }

ALWAYS_INLINE void sum_weights(Weights* own, Logits logits, Row row, bool is_aligned) {
  for (int first = last_chunk(row, is_aligned); first >= 0; first -= CHUNK_VECTORS) {
    load_logits(own->chunk, logits, row, first, is_aligned);
    floatv peaks = own->peak;
    FOR_EACH_VECTOR(vector) peaks = fmax(peaks, own->chunk[vector]);
    const float peak = reduce_lanes(MAXIMUM, peaks);
    floatv sums = 0.0f;
    FOR_EACH_VECTOR(vector) sums += own->chunk[vector] = exponential(own->chunk[vector] - peak);
    own->sum = own->sum * exp(own->peak - peak) + reduce_lanes(SUM, sums);
    own->peak = peak;
  }
}

ALWAYS_INLINE void store_weights(global DATA_TYPE* dst, Weights* own, float factor, Logits logits, Row row,
                                 bool is_aligned) {
  for (int first = 0; has_step(row, first); first += CHUNK_VECTORS) {
    if (first > 0) {
      load_logits(own->chunk, logits, row, first, is_aligned);
      FOR_EACH_VECTOR(vector) own->chunk[vector] = exponential(own->chunk[vector] - own->peak);
    }
    FOR_EACH_VECTOR(vector) store_step(dst, own->chunk[vector] * factor, row, first + vector, is_aligned);
  }
}

kernel void softmax(const global DATA_TYPE* src, long src_offset, long src_stride,
                    const global DATA_TYPE* mask, long mask_offset, long mask_stride, global DATA_TYPE* dst,
                    long dst_offset, long dst_stride, float scale, long rows, int n, int width) {
  local Scratch scratch;
  const Row row = find_row(rows, n, width);
  const Logits logits = {at_bytes(src, src_offset + row.index * src_stride),
                         mask ? at_bytes(mask, mask_offset + row.index * mask_stride) : 0, scale};
  dst = at_bytes(dst, dst_offset + row.index * dst_stride);
  const bool is_aligned = has_aligned_vectors(row, logits.src, logits.mask, dst);

  // The peak starts at a finite value, since the difference of two infinities is NaN.
  Weights own = {.peak = -FLT_MAX};
  WITH_CONSTANT_ALIGNMENT(sum_weights(&own, logits, row, is_aligned));
  const float share = exp(own.peak - reduce_row(MAXIMUM, own.peak, row, &scratch));
  const float factor = share / reduce_row(SUM, own.sum * share, row, &scratch);
  WITH_CONSTANT_ALIGNMENT(store_weights(dst, &own, factor, logits, row, is_aligned));
}
