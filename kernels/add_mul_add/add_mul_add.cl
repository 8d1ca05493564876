// sum = lhs + rhs and dst = f(sum * mul + add), for f32 and f16.
#include "activation_cl.h"
#include "operands_cl.h"

kernel void add_mul_add(ADD_MUL_ADD_PARAMETERS) {
  const RowPiece piece = row_piece(size, 1);
  if (piece.count <= 0) return;
  const Operands operands = load_operands(lhs, rhs, table, channels, channels_inverse, piece);
  const realv total = to_reals(operands.left) + to_reals(operands.right);
  if (sum) store_reals(sum + piece.column, total, piece.count);
  const realv x = total * operands.factor + operands.offset;
  store_reals(dst + piece.column, ACTIVATE(realv, x), piece.count);
}
