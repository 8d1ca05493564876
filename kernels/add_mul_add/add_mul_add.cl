// sum = lhs + rhs and dst = f(sum * mul + add), for f32 and f16.
#include "activation_cl.h"
#include "operands_cl.h"

PIECE_INLINE void compute_piece(ADD_MUL_ADD_PARAMETERS, RowPiece piece) {
  const Operands operands = load_operands(ADD_MUL_ADD_ARGUMENTS, piece);
  FOR_EACH_PART(part, piece) {
    const long index = index_in_part(piece, part, size);
    const realv total = to_reals(operands.left[part]) + to_reals(operands.right[part]);
    if (sum) store_piece(sum + index, from_reals(total), piece);
    const realv x = total * operands.factor + operands.offset;
    store_piece(dst + index, from_reals(ACTIVATE(realv, x)), piece);
  }
}

kernel void add_mul_add(ADD_MUL_ADD_PARAMETERS) {
  WITH_OPERANDS(compute_piece(ADD_MUL_ADD_ARGUMENTS, piece));
}
