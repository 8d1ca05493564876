// Computes dst = f(function(lhs, rhs)) row by row, for any strides and any broadcast.
#include "broadcast.h"
#include "function_cl.h"

// Loads the elements of an operand that feed `span` of dst. broadcast.h explains `axes`.
ALWAYS_INLINE wordv load_operand(const global DATA_TYPE* operand, long row_stride, int axes,
                                 const long* extents, Span span) {
  const global DATA_TYPE* row = at_bytes(operand, operand_row(span.row, axes, extents) * row_stride);
  if ((axes & 1) == 0) return pack_words(splat_stored(row));
  return load_span(row + span.column, span.count);
}

kernel void elementwise(const global DATA_TYPE* lhs, long lhs_offset, long lhs_row_stride, int lhs_axes,
                        const global DATA_TYPE* rhs, long rhs_offset, long rhs_row_stride, int rhs_axes,
                        global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                        long rows, long dim1, long dim2, long dim3, long dim4, long dim5,
                        QUANTIZATION_PARAMETERS) {
  const InputQuantization from_lhs = {lhs_scale, lhs_zero_point};
  const InputQuantization from_rhs = {rhs_scale, rhs_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};

  if (rows == 1 && has_whole_vector(row_length) && lhs_axes == EVERY_AXIS && rhs_axes == EVERY_AXIS &&
      is_word_aligned(at_bytes(lhs, lhs_offset)) && is_word_aligned(at_bytes(rhs, rhs_offset)) &&
      is_word_aligned(at_bytes(dst, dst_offset))) {
    const long first = get_global_id(0) * VEC_SIZE;
    global DATA_TYPE* output = at_bytes(dst, dst_offset) + first;
    const operandv left = to_operand(load_words(at_bytes(lhs, lhs_offset) + first), from_lhs);
    const operandv right = to_operand(load_words(at_bytes(rhs, rhs_offset) + first), from_rhs);
    store_words(output, combined(left, right, to));
  } else {
    const Span span = find_span(row_length, rows);
    if (span.count > 0) {
      global DATA_TYPE* output = at_bytes(dst, dst_offset + span.row * dst_row_stride) + span.column;
      const long extents[MAX_RANK] = {0, dim1, dim2, dim3, dim4, dim5};
      const operandv left = to_operand(
          load_operand(at_bytes(lhs, lhs_offset), lhs_row_stride, lhs_axes, extents, span), from_lhs);
      const operandv right = to_operand(
          load_operand(at_bytes(rhs, rhs_offset), rhs_row_stride, rhs_axes, extents, span), from_rhs);
      store_span(output, combined(left, right, to), span.count);
    }
  }
}
