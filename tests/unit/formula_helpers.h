#pragma once

#include "harness/spec/formula/formula_operator.h"
#include "helpers.h"

namespace fuselab {

// An operator with these members of its file, and one case of it.
struct FormulaCase {
  FormulaCase(const std::string& members, const std::string& case_members);

  TestVector test_vector(InputKind kind, const Allowances& allowances = {}, std::uint64_t seed = 0) const {
    return make_test_vector(ResolvedCase(c), {kind, allowances, seed});
  }

  std::unique_ptr<const Operator> op;
  Case c;
};

inline Allowances in_half() {
  Allowances allowances;
  allowances.half_arithmetic = true;
  return allowances;
}

// The members of an operator with the axes rows and n, and these statements. x and y are matrices, g has an
// entry for each column, and the output is the matrix dst.
std::string row_operator(const Names& statements);

}  // namespace fuselab
