#include "reference/common/accuracy.h"

namespace fuselab {

double Accuracy::bound(double value, DType type) const {
  // As everywhere in the gate, a subnormal result may be flushed to zero.
  const double flushed = std::abs(value) < traits(type).least_normal ? std::abs(value) : 0;
  return std::isfinite(value) ? std::max({ulp * spacing(value, type), abs, flushed}) : 0;
}

bool apply_contract(const Accuracy& contract, Expected& expected, bool are_subnormal) {
  bool is_wider = false;
  for (std::int64_t index = 0; takes_contract(expected.dtype) && index < expected.size(); ++index) {
    double& bound = expected.bound[index];
    if (bound == kInfinity) continue;
    const double own = contract.bound(expected.value[index], expected.dtype);
    is_wider |= own > bound + traits(expected.dtype).least_normal;
    bound = are_subnormal ? std::max(own, bound) : own;
  }
  return is_wider;
}

}  // namespace fuselab
