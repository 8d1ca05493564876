#pragma once

#include "reference/tensor/dtype.h"

namespace fuselab {

// A true value, and how far a correct kernel may be from it: twice the first-order rounding error.
struct Bounded {
  double value = 0;
  double error = 0;
};

inline constexpr Bounded kOutsideDomain{kNaN, kInfinity};

// Before it is rounded.
inline Bounded exact_product(Bounded left, Bounded right) {
  return {left.value * right.value,
          left.error * std::abs(right.value) + right.error * (std::abs(left.value) + left.error)};
}

}  // namespace fuselab
