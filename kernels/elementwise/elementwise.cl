// dst = f(function(lhs, rhs)) for f32 and f16.
#include "activation_cl.h"
#include "binary_cl.h"
#include "function_cl.h"

kernel void elementwise_float(BINARY_PARAMETERS(global)) {
  Operands operands;
  if (!load_operands(BINARY_ARGUMENTS, &operands)) return;
  const realv x = combine(to_reals(operands.left), to_reals(operands.right));
  store_reals(operands.destination, ACTIVATE(realv, x), operands.count);
}
