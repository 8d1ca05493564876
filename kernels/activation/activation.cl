// Computes dst = f(src). The 8-bit types are computed in float, which suits the activations that cost less
// than a look-up.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

ALWAYS_INLINE wordv activated(wordv value, InputQuantization from, OutputQuantization to) {
  const realv x = decode(value, from);
  return encode(ACTIVATE(realv, x), to);
}

kernel void activation(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                       global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                       long rows, float src_scale, int src_zero_point, float dst_inverse_scale,
                       int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from = {src_scale, src_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};

  if (rows == 1 && has_whole_vector(row_length) && is_word_aligned(at_bytes(src, src_offset)) &&
      is_word_aligned(at_bytes(dst, dst_offset))) {
    const long first = get_global_id(0) * VEC_SIZE;
    store_words(at_bytes(dst, dst_offset) + first,
                activated(load_words(at_bytes(src, src_offset) + first), from, to));
  } else {
    const Span span = find_span(row_length, rows);
    if (span.count > 0) {
      global DATA_TYPE* output = at_bytes(dst, dst_offset + span.row * dst_row_stride) + span.column;
      const global DATA_TYPE* input = at_bytes(src, src_offset + span.row * src_row_stride) + span.column;
      store_span(output, activated(load_span(input, span.count), from, to), span.count);
    }
  }
}
