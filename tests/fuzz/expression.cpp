#include "harness/spec/expression.h"

// Bad text may only ever raise InputError, and good text keeps its value when it is printed and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  // Printing can add a level of parentheses for each operator.
  constexpr std::size_t kLongestReprinted = kDeepestExpression / 2;
  static const Names names{"x", "y", "src.size", "4x4_3x3"};
  static const Scope scope(names);
  std::optional<Expression> expression;
  try {
    expression.emplace(std::string(reinterpret_cast<const char*>(data), size), "fuzzed", scope);
  } catch (const InputError&) {
    return 0;
  }
  const auto lookup = [](const Symbol& symbol) { return 1.5 * static_cast<double>(symbol.index); };
  const auto spell = [](const Symbol& symbol) { return names[symbol.index]; };
  const double value = expression->evaluate(lookup);
  if (expression->tree().print_c(spell).empty()) std::abort();
  if (size > kLongestReprinted) return 0;
  const double again = Expression(expression->tree().print(spell), "printed", scope).evaluate(lookup);
  if (again != value && !(std::isnan(again) && std::isnan(value))) std::abort();
  return 0;
}
