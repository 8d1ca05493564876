// Computes dst = f(src). The 8-bit types are computed in float, which suits the activations that cost less
// than a look-up.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

ALWAYS_INLINE storedv activated(storedv value, InputQuantization from, OutputQuantization to) {
  const realv x = decode(value, from);
  return encode(ACTIVATE(realv, x), to);
}

kernel void activation(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                       global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                       long rows, float src_scale, int src_zero_point, float dst_inverse_scale,
                       int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from = {src_scale, src_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};
  src = at_bytes(src, src_offset);
  dst = at_bytes(dst, dst_offset);

  if (rows == 1 && has_whole_vector(row_length) && is_word_aligned(src) && is_word_aligned(dst)) {
    const size_t index = get_global_id(0) * VEC_SIZE;
    store_aligned(dst + index, activated(load_aligned(src + index), from, to));
    return;
  }

  const Span span = find_span(row_length, rows);
  if (span.count <= 0) return;
  const storedv value = load_stored(at_bytes(src, span.row * src_row_stride) + span.column, span.count);
  store_stored(at_bytes(dst, span.row * dst_row_stride) + span.column, activated(value, from, to),
               span.count);
}
