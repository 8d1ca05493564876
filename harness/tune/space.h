#pragma once

#include <cstdint>
#include <vector>

namespace fuselab {

struct Variant;

// The configurations that a search may choose from.
struct Space {
  using Point = std::vector<std::uint32_t>;

  // For each parameter, its distinct values. NaN stands for one that is no number, such as a name.
  std::vector<std::vector<double>> levels;
  // For each configuration, the position of each parameter's value among its levels.
  std::vector<Point> points;
};

// The kernel is the first parameter. Kernels share the parameters that have the same name.
Space space_of(const std::vector<Variant>& variants);

}  // namespace fuselab
