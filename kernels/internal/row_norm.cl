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

// Lanes past the row's end are 0.
ALWAYS_INLINE floatv load_input(Tensors tensors, Row row, long step) {
  const int count = count_at(row, step);
  if (count <= 0) return 0.0f;
  const floatv x = load_floats(tensors.src + column_at(row, step), count);
  return ADDS_RESIDUAL ? x + load_floats(tensors.residual + column_at(row, step), count) : x;
}

static inline floatv shifted(floatv x, float shift, Row row, long step) {
  return SUBTRACTS_MEAN ? padded(x - shift, count_at(row, step), 0.0f) : x;
}

ALWAYS_INLINE void store_output(Tensors tensors, Row row, long step, floatv x) {
  const long column = column_at(row, step);
  const int count = count_at(row, step);
  if (tensors.gamma) x *= load_floats(tensors.gamma + column, count);
  if (SUBTRACTS_MEAN && tensors.beta) x += load_floats(tensors.beta + column, count);
  store_stored(tensors.dst + column, from_floats(ACTIVATE(floatv, x)), count);
}

kernel void row_norm(const global DATA_TYPE* src, long src_offset, long src_stride,
                     const global DATA_TYPE* residual, long residual_offset, long residual_stride,
                     const global DATA_TYPE* gamma, const global DATA_TYPE* beta, global DATA_TYPE* dst,
                     long dst_offset, long dst_stride, float epsilon, long rows, long n, int width) {
  local Scratch scratch;
  const Row row = find_row(rows, n, width);
  const Tensors tensors = {at_bytes(src, src_offset + row.index * src_stride),
                           at_bytes(residual, residual_offset + row.index * residual_stride), gamma, beta,
                           at_bytes(dst, dst_offset + row.index * dst_stride)};

  floatv kept[KEPT];
#pragma unroll
  for (int step = 0; step < KEPT; ++step) kept[step] = load_input(tensors, row, step);

  // The mean of the kept elements lies close enough to the row's that the moments around it do not cancel.
  float shift = 0.0f;
  if (SUBTRACTS_MEAN) {
    floatv kept_sum = 0.0f;
#pragma unroll
    for (int step = 0; step < KEPT; ++step) kept_sum += kept[step];
    shift = reduce_row(SUM, kept_sum, row, &scratch) / min(n, (long)width * KEPT * VEC_SIZE);
  }

  floatv sum = 0.0f;
  floatv squares = 0.0f;
#pragma unroll
  for (int step = 0; step < KEPT; ++step) {
    kept[step] = shifted(kept[step], shift, row, step);
    sum += kept[step];
    squares += kept[step] * kept[step];
  }
  for (long step = KEPT; count_at(row, step) > 0; ++step) {
    const floatv x = shifted(load_input(tensors, row, step), shift, row, step);
    sum += x;
    squares += x * x;
  }
  const float mean = SUBTRACTS_MEAN ? reduce_row(SUM, sum, row, &scratch) / n : 0.0f;
  const float scale = rsqrt(fmax(reduce_row(SUM, squares, row, &scratch) / n - mean * mean, 0.0f) + epsilon);

#pragma unroll
  for (int step = 0; step < KEPT; ++step) {
    if (count_at(row, step) > 0) store_output(tensors, row, step, (kept[step] - mean) * scale);
  }
  for (long step = KEPT; count_at(row, step) > 0; ++step)
    store_output(tensors, row, step, (load_input(tensors, row, step) - shift - mean) * scale);
}
