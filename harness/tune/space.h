#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "reference/common/random.h"

namespace fuselab {

// The configurations that a search may choose from.
struct Space {
  // The position of each parameter's value among its levels.
  using Point = std::vector<std::uint32_t>;
  using Points = std::vector<Point>;

  // For each parameter, its distinct values. NaN stands for one that is no number, such as a name.
  std::vector<std::vector<double>> levels;
  Points listed;
  // Null if all are listed. Gives up to `count` of the others, perhaps with repeats: near `centre`, or from
  // anywhere if that is null.
  std::function<Points(const Point* centre, std::size_t count, Random& random)> draw{};
};

}  // namespace fuselab
