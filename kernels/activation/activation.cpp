// Computes dst = f(src) for floats.
#include "activation_neon.h"
#include "unary_neon.h"

extern "C" [[gnu::flatten]] void activation_float(UNARY_PARAMETERS) {
  map_unary(UNARY_ARGUMENTS, [](Register<DATA_TYPE> stored) {
    return in_working_precision([](auto x) { return activate(x); }, stored);
  });
}
