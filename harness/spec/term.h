#pragma once

#include <functional>
#include <span>

#include "harness/spec/symbol.h"

namespace fuselab {

// An operator or a function of expressions. Each is one row of a table, which the parser, the evaluator
// and both printers follow.
struct Operation {
  enum class Form : std::uint8_t {
    conditional,
    logical_or,
    logical_and,
    comparison,
    sum,
    product,
    prefix,
    call
  };
  // When the result is a whole number; a truth is 0 or 1.
  enum class Result : std::uint8_t { truth, whole, whole_if_operands_are, real };

  std::string_view name;
  // Later forms bind tighter.
  Form form = Form::call;
  std::size_t operands = 2;
  Result result = Result::real;
  // Null where the first operand decides which of the others is evaluated.
  double (*apply)(double, double) = nullptr;
  // A format for the operands, where C has no operator of this name.
  std::string_view c_format{};
  // Any number of operands from 1 is taken, two at a time from the left.
  bool variadic = false;

  // Its first operand decides which of the others is evaluated.
  bool is_lazy() const { return form <= Form::logical_and; }
};

std::span<const Operation> all_operations();
const Operation& operation_named(std::string_view name, std::size_t operands);

// A node of an expression's tree: an operation on its operands, or else a symbol.
struct Term {
  // These are asked for every symbol but constants. A spelling must be usable as an operand.
  using Lookup = std::function<double(const Symbol&)>;
  using Spelling = std::function<std::string(const Symbol&)>;

  const Operation* operation = nullptr;
  Symbol symbol{};
  std::vector<Term> operands{};
  // Where it starts in its text, for faults that only a case shows. Zero unless it can have such a fault.
  std::size_t column = 0;

  bool is_constant() const { return operation == nullptr && symbol.kind == Symbol::Kind::constant; }
  bool is_truth() const { return operation != nullptr && operation->result == Operation::Result::truth; }
  double evaluate(const Lookup& lookup) const;
  bool mentions(const std::function<bool(const Symbol&)>& wanted) const;
  // In the syntax of manifests, without spaces.
  std::string print(const Spelling& spell) const;
  // An expression of type double in C99 and C++11, to follow <math.h> and kCFunctions. Each spelling must
  // be a double too.
  std::string print_c(const Spelling& spell) const;
};

// C's fmin and fmax treat NaN otherwise.
inline constexpr std::string_view kCFunctions =
    "static inline double fuselab_min(double x, double y) { return y < x ? y : x; }\n"
    "static inline double fuselab_max(double x, double y) { return x < y ? y : x; }\n";

}  // namespace fuselab
