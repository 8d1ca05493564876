// dst = f(src) for f32 and f16.
#include "activation_cl.h"
#include "unary_cl.h"

PIECE_INLINE storedv activated(storedv value) {
  const realv x = to_reals(value);
  return from_reals(ACTIVATE(realv, x));
}

kernel void activation_float(UNARY_PARAMETERS) { MAP_PIECE(activated(LOADED)); }
