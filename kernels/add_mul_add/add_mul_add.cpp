// Computes sum = lhs + rhs and dst = f(sum * mul + add), for floats.
#include "activation_neon.h"
#include "operands_neon.h"

extern "C" [[gnu::flatten]] void add_mul_add(ADD_MUL_ADD_PARAMETERS) {
  const auto total = [](auto left, auto right) { return left + right; };
  const auto result = [&](Coefficients coefficients, auto left, auto right) {
    return activate(mul_add(coefficients, total(left, right)));
  };
  map_operands(ADD_MUL_ADD_ARGUMENTS, [&](Coefficients coefficients, auto left, auto right) {
    return Outputs{with_coefficients(result, coefficients, left, right),
                   in_working_precision(total, left, right)};
  });
}
