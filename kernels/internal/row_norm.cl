// Computes rms_norm. With ADDS_RESIDUAL it is add_rms_norm, and with SUBTRACTS_MEAN it is layer_norm. gamma
// and beta may be null.
#include "activation_cl.h"
#include "reduce_row_cl.h"

typedef struct {
  const global DATA_TYPE* src;
  const global DATA_TYPE* residual;
  const global DATA_TYPE* gamma;
  const global DATA_TYPE* beta;
  global DATA_TYPE* dst;
} Tensors;

// What a work-item knows of its own elements. The squares are taken around their mean, so they do not cancel.
typedef struct {
  float count;
  float mean;
  float squares;
  floatv chunk[KEPT];
} Moments;

ALWAYS_INLINE void load_inputs(floatv* x, Tensors tensors, Row row, int first, bool is_aligned) {
  FOR_EACH_VECTOR(vector) {
    x[vector] = load_step(tensors.src, row, first + vector, is_aligned);
    if (ADDS_RESIDUAL) x[vector] += load_step(tensors.residual, row, first + vector, is_aligned);
  }
}

// Joins the chunks' moments by the formula of Chan, Golub and LeVeque.
ALWAYS_INLINE void find_moments(Moments* own, Tensors tensors, Row row, bool is_aligned) {
  for (int first = last_chunk(row, is_aligned); first >= 0; first -= CHUNK_VECTORS) {
    load_inputs(own->chunk, tensors, row, first, is_aligned);
    int count = 0;
    floatv sums = 0.0f;
    FOR_EACH_VECTOR(vector) {
      count += count_at(row, first + vector);
      sums += own->chunk[vector];
    }
    const float mean = SUBTRACTS_MEAN ? reduce_lanes(SUM, sums) / max(count, 1) : 0.0f;
    floatv squares = 0.0f;
    FOR_EACH_VECTOR(vector) {
      const floatv centred = own->chunk[vector] - within_row(mean, 0.0f, row, first + vector, is_aligned);
      squares += centred * centred;
    }
    own->squares += reduce_lanes(SUM, squares);
    if (!SUBTRACTS_MEAN) continue;
    const float distance = mean - own->mean;
    const float shift = own->count > 0.0f ? distance * (count / (own->count + count)) : distance;
    own->squares += own->count * shift * distance;
    own->mean += shift;
    own->count += count;
  }
}

ALWAYS_INLINE void store_outputs(floatv* x, float mean, float scale, Tensors tensors, Row row,
                                 bool is_aligned) {
  for (int first = 0; has_step(row, first); first += CHUNK_VECTORS) {
    if (first > 0) load_inputs(x, tensors, row, first, is_aligned);
    FOR_EACH_VECTOR(vector) x[vector] = (x[vector] - mean) * scale;
    if (tensors.gamma)
      FOR_EACH_VECTOR(vector) x[vector] *= load_step(tensors.gamma, row, first + vector, is_aligned);
    if (SUBTRACTS_MEAN && tensors.beta)
      FOR_EACH_VECTOR(vector) x[vector] += load_step(tensors.beta, row, first + vector, is_aligned);
    FOR_EACH_VECTOR(vector)
    store_step(tensors.dst, ACTIVATE(floatv, x[vector]), row, first + vector, is_aligned);
  }
}

kernel void row_norm(const global DATA_TYPE* src, long src_offset, long src_stride,
                     const global DATA_TYPE* residual, long residual_offset, long residual_stride,
                     const global DATA_TYPE* gamma, const global DATA_TYPE* beta, global DATA_TYPE* dst,
                     long dst_offset, long dst_stride, float epsilon, long rows, int n, int width) {
  local Scratch scratch;
  const Row row = find_row(rows, n, width);
  const Tensors tensors = {at_bytes(src, src_offset + row.index * src_stride),
                           at_bytes(residual, residual_offset + row.index * residual_stride), gamma, beta,
                           at_bytes(dst, dst_offset + row.index * dst_stride)};
  const bool is_aligned = has_aligned_vectors(row, tensors.src, tensors.residual, tensors.dst) &&
                          is_word_aligned(gamma) && is_word_aligned(beta);

  Moments own = {0};
  WITH_CONSTANT_ALIGNMENT(find_moments(&own, tensors, row, is_aligned));
  float mean = 0.0f;
  if (SUBTRACTS_MEAN) {
    mean = reduce_row(SUM, own.count * own.mean, row, &scratch) / n;
    own.squares += own.count * (own.mean - mean) * (own.mean - mean);
  }
  const float scale = rsqrt(reduce_row(SUM, own.squares, row, &scratch) / n + epsilon);
  WITH_CONSTANT_ALIGNMENT(store_outputs(own.chunk, mean, scale, tensors, row, is_aligned));
}
