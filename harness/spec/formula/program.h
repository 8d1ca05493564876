#pragma once

#include "harness/spec/formula/definition.h"
#include "harness/spec/formula/steps.h"

namespace fuselab {

// A term of a formula for one case: its axes and fields are numbers, and what is constant is folded.
struct Instruction {
  enum class Kind : std::uint8_t { constant, index, element, choice, reduction, step };

  Kind kind = Kind::constant;
  const Operation* operation = nullptr;
  StepRule rule = nullptr;
  Bounded constant{};
  // The index that it is or binds, or the array that it reads.
  std::size_t slot = 0;
  // An element's indices; a choice's condition and sides; a reduction's extent and body.
  std::vector<Instruction> operands{};
  std::size_t column = 0;
  // Its place in the interpreter's memory.
  std::size_t id = 0;

  IndexSet indices{};
  // Those of them that it does not follow in equal steps.
  IndexSet irregular{};
  // Those along which some element that it reads does not lie next to the last.
  IndexSet strided{};
  // Its value comes from an input.
  bool is_data = false;
  bool is_whole = false;
  // No kernel rounds it, since it is computed with integers or only decides where to read.
  bool is_exact = false;
  // A kernel may reach it by adding this many terms to one accumulator, as for `bias + scale * sum(...)`.
  double terms = 0;
  // The share of each operand's magnitude that those additions cost, beyond what its own steps do.
  std::array<double, 2> accumulation{};
};

struct BoundStatement {
  const Statement* source = nullptr;
  Shape extents;
  Instruction value;
  std::size_t instructions = 0;
  // The value is an output's before the case's activation, which is still to be applied.
  bool is_activated = false;
};

struct BoundFormula {
  std::vector<BoundStatement> statements;
  // Whole inputs give whole values at every step, so that small ones give the same result in any order.
  bool is_polynomial = true;
};

BoundFormula bind_program(const Definition& definition, const Case& c, const std::vector<TensorSpec>& tensors,
                          const StepContext& context);

// One step with its error, or with none if it is exact and so are its operands.
inline Bounded take_step(const Instruction& step, const StepContext& context, Bounded x, Bounded y) {
  if (step.is_exact && x.error == 0 && y.error == 0 && step.operation->apply != nullptr) {
    const double value = step.operation->apply(x.value, y.value);
    return std::isnan(value) ? kOutsideDomain : Bounded{value, 0};
  }
  Bounded result = step.rule(context, x, y);
  if (step.terms > 0 && result.error > 0)
    result.error += step.accumulation[0] * std::abs(x.value) + step.accumulation[1] * std::abs(y.value);
  const bool is_usual = std::abs(result.value) + result.error <= context.highest &&
                        std::abs(x.value) + x.error + std::abs(y.value) + y.error < kInfinity;
  return is_usual ? result : unusual_step(*step.operation, context, x, y, result);
}

}  // namespace fuselab
