// Computes dst = f(function(lhs, rhs)) for floats.
#include "activation_neon.h"
#include "binary_neon.h"
#include "function_neon.h"

extern "C" [[gnu::flatten]] void elementwise_float(BINARY_PARAMETERS) {
  map_binary(BINARY_ARGUMENTS, [](Register<DATA_TYPE> left, Register<DATA_TYPE> right) {
    return in_working_precision([](auto x, auto y) { return activate(combine(x, y)); }, left, right);
  });
}
