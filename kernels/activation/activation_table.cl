// Computes dst = f(src) for the 8-bit types through a table of all 256 results, which the input's bits index.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

kernel void fill_activation_table(global DATA_TYPE* table, float src_scale, int src_zero_point,
                                  float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from = {src_scale, src_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};
  const int entry = get_global_id(0);
  const floatv x = decode((storedv)((STORED_TYPE)entry), from);
  store_stored(table + entry, encode(ACTIVATE(floatv, x), to), 1);
}

ALWAYS_INLINE storedv looked_up(storedv value, const global DATA_TYPE* restrict table) {
  STORED_TYPE lanes[VEC_SIZE];
  VSTORE(value, lanes);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = table[(uchar)lanes[lane]];
  return VLOAD(lanes);
}

kernel void activation_table(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                             global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                             long rows, const global DATA_TYPE* restrict table) {
  src = at_bytes(src, src_offset);
  dst = at_bytes(dst, dst_offset);

  if (rows == 1 && has_whole_vector(row_length) && is_word_aligned(src) && is_word_aligned(dst)) {
    const size_t index = get_global_id(0) * VEC_SIZE;
    store_aligned(dst + index, looked_up(load_aligned(src + index), table));
    return;
  }

  const Span span = find_span(row_length, rows);
  if (span.count <= 0) return;
  const storedv value = load_stored(at_bytes(src, span.row * src_row_stride) + span.column, span.count);
  store_stored(at_bytes(dst, span.row * dst_row_stride) + span.column, looked_up(value, table), span.count);
}
