// sum = lhs + rhs and dst = sum * mul + add, for the 8-bit types. The sum goes on in float, not requantised.
// out_min and out_max are the activation.
#include "operands_cl.h"
#include "quantized_cl.h"

#define QUANTIZATION_PARAMETERS                                                                      \
  float lhs_scale, int lhs_zero_point, float rhs_scale, int rhs_zero_point, float sum_inverse_scale, \
      int sum_zero_point, int type_min, float dst_inverse_scale, int dst_zero_point, int out_min,    \
      int out_max
#define QUANTIZATION_ARGUMENTS                                                                       \
  lhs_scale, lhs_zero_point, rhs_scale, rhs_zero_point, sum_inverse_scale, sum_zero_point, type_min, \
      dst_inverse_scale, dst_zero_point, out_min, out_max

PIECE_INLINE void compute_piece(ADD_MUL_ADD_PARAMETERS, QUANTIZATION_PARAMETERS, RowPiece piece) {
  const Operands operands = load_operands(ADD_MUL_ADD_ARGUMENTS, piece);
  FOR_EACH_PART(part, piece) {
    const long index = index_in_part(piece, part, size);
    const floatv total = dequantize(operands.left[part], lhs_scale, lhs_zero_point) +
                         dequantize(operands.right[part], rhs_scale, rhs_zero_point);
    if (sum) {
      store_piece(sum + index, quantize(total, sum_inverse_scale, sum_zero_point, type_min, type_min + 255),
                  piece);
    }
    const floatv x = total * operands.factor + operands.offset;
    store_piece(dst + index, quantize(x, dst_inverse_scale, dst_zero_point, out_min, out_max), piece);
  }
}

kernel void add_mul_add_quantized(ADD_MUL_ADD_PARAMETERS, QUANTIZATION_PARAMETERS) {
  WITH_OPERANDS(compute_piece(ADD_MUL_ADD_ARGUMENTS, QUANTIZATION_ARGUMENTS, piece));
}
