#pragma once

#include <deque>

#include "harness/spec/binding.h"

namespace fuselab {

// The kinds of input that a type is checked with, the ordinary one first.
const std::vector<InputKind>& input_kinds(DType type);
// Those of its type, the rare values, and for a formula with reductions the patterns of rows.
std::vector<InputKind> input_kinds(const Case& c);

// Completes a case's quantization for one kind of input. Where that breaks a kernel's `requires`,
// plainer choices are tried, so that such a kernel still meets every kind.
class QuantizationFit {
 public:
  // With `vary`, what the case states is only the last resort.
  QuantizationFit(const Case& stated, InputKind kind, bool vary = false)
      : stated_(stated), kind_(kind), vary_(vary) {}

  // Null if the variant takes none of them. The case lives as long as this object.
  const ResolvedCase* for_variant(const Variant& variant);

 private:
  const Case& stated_;
  InputKind kind_;
  bool vary_;
  std::deque<ResolvedCase> choices_;
};

}  // namespace fuselab
