#pragma once

#include <array>

#include "harness/gate/test_vector.h"

// Faults of precision, and the contract on accuracy that such a kernel meets.
namespace fuselab {

// Whether every wrong element is close to its value, as after rounding or an approximation.
bool is_imprecise(const TestVector& test, const std::vector<Tensor>& outputs);

// Collects a kernel's errors, and finds a tight contract that covers them all.
class ContractFit {
 public:
  // False once no contract that is worth stating can cover them.
  bool add(const TestVector& test, const std::vector<Tensor>& outputs);
  // With a margin for other inputs.
  Accuracy contract() const;

 private:
  // Entry k has the largest errors of the elements that are up to 2^k ULP off, and further than those of the
  // entry before. The last has those that only `abs` can cover.
  std::array<Accuracy, 24> largest_{};
  // Of the coarsest float type so far.
  double epsilon_ = 0;
};

}  // namespace fuselab
