// sum = lhs + rhs and dst = sum * mul + add, for the 8-bit types. The sum goes on in float, not requantised.
// out_min and out_max are the activation.
#include "operands_cl.h"
#include "quantized_cl.h"

kernel void add_mul_add_quantized(ADD_MUL_ADD_PARAMETERS, float lhs_scale, int lhs_zero_point,
                                  float rhs_scale, int rhs_zero_point, float sum_inverse_scale,
                                  int sum_zero_point, int type_min, float dst_inverse_scale,
                                  int dst_zero_point, int out_min, int out_max) {
  const RowPiece piece = row_piece(size, 1);
  if (piece.count <= 0) return;
  const Operands operands = load_operands(lhs, rhs, table, channels, channels_inverse, piece);
  const floatv total = dequantize(operands.left, lhs_scale, lhs_zero_point) +
                       dequantize(operands.right, rhs_scale, rhs_zero_point);
  if (sum) {
    store_stored(sum + piece.column,
                 quantize(total, sum_inverse_scale, sum_zero_point, type_min, type_min + 255), piece.count);
  }
  const floatv x = total * operands.factor + operands.offset;
  store_stored(dst + piece.column, quantize(x, dst_inverse_scale, dst_zero_point, out_min, out_max),
               piece.count);
}
