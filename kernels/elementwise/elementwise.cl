// Computes dst = f(function(lhs, rhs)), where the manifest's FUNCTION_ macros select the function. The 8-bit
// quantized types are computed in float. For them and the integer types, f is the clamp to out_min and
// out_max, and the manifest fixes the activation's macros, so that all clamps share a build.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"
#include "broadcast.h"

#if INTEGER
#include "integer_cl.h"
#endif

static inline realv combine_reals(realv left, realv right) {
#if FUNCTION_ADD
  return left + right;
#elif FUNCTION_SUB
  return left - right;
#elif FUNCTION_MUL
  return left * right;
#elif FUNCTION_DIV
  return left / right;
#elif FUNCTION_MIN
  return fmin(left, right);
#elif FUNCTION_MAX
  return fmax(left, right);
#elif FUNCTION_SQUARED_DIFF
  return (left - right) * (left - right);
#elif FUNCTION_POW
  return pow(left, right);
#elif FUNCTION_PRELU
  return left > (realv)(0.0f) ? left : left * right;
#else
#error "no function is selected"
#endif
}

// The quantized types are decoded as soon as they are loaded, and the others stay as they are stored. Each
// order takes the fewest registers on a GPU.
#if STORED_BYTES == 1 && !INTEGER
typedef floatv operandv;
static inline operandv to_operand(storedv value, InputQuantization from) { return decode(value, from); }
#else
typedef storedv operandv;
static inline operandv to_operand(storedv value, InputQuantization from) { return value; }
#endif

ALWAYS_INLINE storedv combined(operandv left, operandv right, OutputQuantization to) {
#if INTEGER
  return clamp(combine_integers(left, right), (storedv)((STORED_TYPE)to.low),
               (storedv)((STORED_TYPE)to.high));
#elif STORED_BYTES == 1
  return encode(combine_reals(left, right), to);
#else
  const realv x = combine_reals(to_reals(left), to_reals(right));
  return from_reals(ACTIVATE(realv, x));
#endif
}

// Loads the elements of an operand that feed `span` of dst. broadcast.h explains `axes`.
ALWAYS_INLINE storedv load_operand(const global DATA_TYPE* operand, long row_stride, int axes,
                                   const long* extents, Span span) {
  const global DATA_TYPE* row = at_bytes(operand, operand_row(span.row, axes, extents) * row_stride);
  if ((axes & 1) == 0) return splat_stored(row);
  return load_stored(row + span.column, span.count);
}

kernel void elementwise(const global DATA_TYPE* lhs, long lhs_offset, long lhs_row_stride, int lhs_axes,
                        const global DATA_TYPE* rhs, long rhs_offset, long rhs_row_stride, int rhs_axes,
                        global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                        long rows, long dim1, long dim2, long dim3, long dim4, long dim5, float lhs_scale,
                        int lhs_zero_point, float rhs_scale, int rhs_zero_point, float dst_inverse_scale,
                        int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from_lhs = {lhs_scale, lhs_zero_point};
  const InputQuantization from_rhs = {rhs_scale, rhs_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};

  if (rows == 1 && has_whole_vector(row_length) && lhs_axes == EVERY_AXIS && rhs_axes == EVERY_AXIS &&
      is_word_aligned(at_bytes(lhs, lhs_offset)) && is_word_aligned(at_bytes(rhs, rhs_offset)) &&
      is_word_aligned(at_bytes(dst, dst_offset))) {
    const long first = get_global_id(0) * VEC_SIZE;
    global DATA_TYPE* output = at_bytes(dst, dst_offset) + first;
    const operandv left = to_operand(load_aligned(at_bytes(lhs, lhs_offset) + first), from_lhs);
    const operandv right = to_operand(load_aligned(at_bytes(rhs, rhs_offset) + first), from_rhs);
    store_aligned(output, combined(left, right, to));
  } else {
    const Span span = find_span(row_length, rows);
    if (span.count > 0) {
      global DATA_TYPE* output = at_bytes(dst, dst_offset + span.row * dst_row_stride) + span.column;
      const long extents[MAX_RANK] = {0, dim1, dim2, dim3, dim4, dim5};
      const operandv left = to_operand(
          load_operand(at_bytes(lhs, lhs_offset), lhs_row_stride, lhs_axes, extents, span), from_lhs);
      const operandv right = to_operand(
          load_operand(at_bytes(rhs, rhs_offset), rhs_row_stride, rhs_axes, extents, span), from_rhs);
      store_stored(output, combined(left, right, to), span.count);
    }
  }
}
