// Computes dst = f(src) for the 8-bit types through a table of all 256 results, which the input's bits index.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

kernel void fill_activation_table(global DATA_TYPE* table, float src_scale, int src_zero_point,
                                  float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from = {src_scale, src_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};
  const int entry = get_global_id(0);
  const floatv x = decode(pack_words((storedv)((STORED_TYPE)entry)), from);
  store_span(table + entry, encode(ACTIVATE(floatv, x), to), 1);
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
  if (rows == 1 && has_whole_vector(row_length) && is_word_aligned(at_bytes(src, src_offset)) &&
      is_word_aligned(at_bytes(dst, dst_offset))) {
    const long first = get_global_id(0) * VEC_SIZE;
    store_aligned(at_bytes(dst, dst_offset) + first,
                  looked_up(load_aligned(at_bytes(src, src_offset) + first), table));
  } else {
    const Span span = find_span(row_length, rows);
    if (span.count > 0) {
      global DATA_TYPE* output = at_bytes(dst, dst_offset + span.row * dst_row_stride) + span.column;
      const global DATA_TYPE* input = at_bytes(src, src_offset + span.row * src_row_stride) + span.column;
      store_stored(output, looked_up(load_stored(input, span.count), table), span.count);
    }
  }
}
