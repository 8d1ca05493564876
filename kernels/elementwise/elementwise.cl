// dst = f(function(lhs, rhs)) for f32 and f16.
#include "activation_cl.h"
#include "binary_cl.h"
#include "function_cl.h"

PIECE_INLINE storedv combined(storedv left, storedv right) {
  const realv x = combine(to_reals(left), to_reals(right));
  return from_reals(ACTIVATE(realv, x));
}

kernel void elementwise_float(BINARY_PARAMETERS(global)) {
  COMBINE_PIECES(combined(LOADED(lhs), LOADED(rhs)));
}
