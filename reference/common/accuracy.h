#pragma once

#include "reference/tensor/expected.h"

namespace fuselab {

// A kernel's own contract, which takes the place of the derived bound. An element must meet one of the two.
struct Accuracy {
  double ulp = 0;
  double abs = 0;

  double bound(double value, DType type) const;
  bool operator==(const Accuracy&) const = default;
  static void fields(auto& self, auto& io) { io(self.ulp, self.abs); }
};

// An output of plain integers stays exact.
constexpr bool takes_contract(DType type) { return is_float(type) || is_quantized(type); }

// Puts the contract in place of the derived bounds. True if that lets some element be further off. Inputs
// that `are_subnormal` may still be flushed.
bool apply_contract(const Accuracy& contract, Expected& expected, bool are_subnormal);

}  // namespace fuselab
