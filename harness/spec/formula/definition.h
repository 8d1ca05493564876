#pragma once

#include <bitset>

#include "harness/spec/expression.h"

// An operator file as it was read. Its expressions' variables are the axes, and then the fields.
namespace fuselab {

inline constexpr std::size_t kMostAxes = 12;
// In one statement, those of its reductions included.
inline constexpr std::size_t kMostIndices = 32;
inline constexpr std::size_t kMostStatements = 64;
// Of one case: the terms that its statements evaluate, and the elements that they keep.
inline constexpr double kMostFormulaWork = 1e11;
inline constexpr double kMostIntermediateElements = 0x1p30;

using IndexSet = std::bitset<kMostIndices>;

// What formulas add to expressions. An element's operands are its array and its indices, and a reduction's
// are its index, that index's extent and the body.
inline constexpr Operation kElement{"[]", Operation::Form::call, 1, Operation::Result::whole_if_operands_are};
inline constexpr Operation kSum{"sum", Operation::Form::call, 3, Operation::Result::whole_if_operands_are};
inline constexpr Operation kMaxOver{"max_over", Operation::Form::call, 3,
                                    Operation::Result::whole_if_operands_are};
inline constexpr Operation kMinOver{"min_over", Operation::Form::call, 3,
                                    Operation::Result::whole_if_operands_are};
inline constexpr Operation kActivation{"activation", Operation::Form::call, 1};
inline constexpr Operation kToHalf{"f16", Operation::Form::call, 1};
inline constexpr Operation kToBfloat{"bf16", Operation::Form::call, 1};

inline bool is_reduction(const Operation* operation) {
  return operation == &kSum || operation == &kMaxOver || operation == &kMinOver;
}

// `index < extent`.
struct Loop {
  std::size_t index = 0;
  Term extent;
};

struct Statement {
  std::string name;
  // One for each dimension of the array that it fills, slowest first.
  std::vector<Loop> loops;
  Term value;
  // The output that it gives, by its position among the tensors.
  std::optional<std::size_t> output{};
  // It belongs to one of `forms`.
  bool in_form = false;
  std::string text{};
  std::string place{};
  // Of all its indices, by their numbers.
  Names index_names{};
};

struct TensorDefinition {
  std::string name;
  std::vector<Expression> shape{};
  std::optional<DType> dtype{};
  // Empty, or the two ends.
  std::vector<Expression> range{};
  Expression condition{1};
};

// Arrays are numbered: first the tensors, then what each statement fills.
struct Definition {
  OperatorInfo info;
  std::vector<Expression> requirements{};
  std::vector<Expression> lets{};
  std::vector<TensorDefinition> tensors{};
  std::vector<Statement> statements{};

  const Statement& statement_of(std::size_t array) const { return statements[array - tensors.size()]; }
  const std::string& array_name(std::size_t array) const {
    return array < tensors.size() ? tensors[array].name : statement_of(array).name;
  }
};

// The values of a case's axes and fields.
class Variables {
 public:
  explicit Variables(const Case& c);

  double& operator[](std::size_t position) { return values_[position]; }
  double operator[](std::size_t position) const { return values_[position]; }
  // For a term without indices or elements.
  double evaluate(const Term& term) const {
    return term.evaluate([this](const Symbol& symbol) { return values_[symbol.index]; });
  }
  double evaluate(const Expression& expression) const { return evaluate(expression.tree()); }

 private:
  std::vector<double> values_;
};

bool reads_arrays(const Term& term);
// Those that no reduction inside the term binds.
IndexSet free_indices(const Term& term);
// The term itself, and then all that lie inside it.
void for_each_term(const Term& term, const std::function<void(const Term&)>& visit);

// For each array, the dimensions that some reduction runs along, directly or through later statements.
std::vector<IndexSet> reduced_dimensions(const Definition& definition);

}  // namespace fuselab
