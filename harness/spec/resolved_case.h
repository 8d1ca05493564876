#pragma once

#include "harness/spec/formula/formula_operator.h"
#include "reference/common/operator.h"

namespace fuselab {

// A valid case with what follows from it, worked out once.
struct ResolvedCase {
  explicit ResolvedCase(Case canonical)
      : c(std::move(canonical)),
        tensors(c.op->tensors(c)),
        symbols(c.op->symbols(c)),
        broadcast(c.op->broadcasts(c)) {}

  const TensorName& name(std::size_t tensor) const { return c.op->info().tensors[tensor]; }
  const TensorSpec& first_output() const { return tensors[c.op->input_count()]; }
  // In elements.
  std::int64_t largest_tensor() const {
    return std::ranges::max_element(tensors, {}, &TensorSpec::size)->size();
  }

  // Every input read once, and every output written once.
  std::int64_t bytes() const {
    std::int64_t total = 0;
    for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      if (name(tensor).role != Role::derived)
        total += tensors[tensor].size() * traits(tensors[tensor].dtype).bytes;
    }
    return total;
  }

  // What checking it takes, driver and worker together: the tensors, and two doubles for each output.
  double working_bytes() const {
    return 6 * static_cast<double>(bytes()) + 64 * static_cast<double>(first_output().size()) +
           formula_bytes(c);
  }

  Case c;
  std::vector<TensorSpec> tensors;
  std::vector<double> symbols;
  bool broadcast;
};

}  // namespace fuselab
