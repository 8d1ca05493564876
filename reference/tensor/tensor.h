#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "reference/tensor/dtype.h"

namespace fuselab {

using Bytes = std::vector<std::byte>;

// Extents in memory order: the last index is the fastest.
using Shape = std::vector<std::int64_t>;

inline constexpr int kMaxRank = 6;

inline std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

// Extents of 1 aside.
inline bool same_extents(Shape one, Shape other) {
  std::erase(one, 1);
  std::erase(other, 1);
  return one == other;
}

// Dimension 0 is the fastest; dimensions beyond the rank are 1.
inline std::int64_t extent_from_last(const Shape& shape, std::size_t dimension) {
  return dimension < shape.size() ? shape[shape.size() - 1 - dimension] : 1;
}

inline Shape coordinates_of(std::int64_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    coordinates[axis] = index % shape[axis];
  }
  return coordinates;
}

// The element of an operand that NumPy broadcasting pairs with element `index` of the result.
inline std::int64_t broadcast_index(std::int64_t index, const Shape& result, const Shape& operand) {
  std::int64_t source = 0;
  std::int64_t stride = 1;
  for (std::size_t dimension = 0; dimension < operand.size(); ++dimension) {
    const std::int64_t extent = extent_from_last(result, dimension);
    const std::int64_t own = extent_from_last(operand, dimension);
    if (own != 1) source += index % extent * stride;
    index /= extent;
    stride *= own;
  }
  return source;
}

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Range {
  double low = -kInfinity;
  double high = kInfinity;

  bool holds(double value) const { return value >= low && value <= high; }
  Range within(const Range& other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
  bool operator==(const Range&) const = default;
  static void fields(auto& self, auto& io) { io(self.low, self.high); }
};

// Dense values in their storage type. An absent optional tensor has no bytes.
struct Tensor {
  DType dtype = DType::f32;
  Bytes bytes;

  Tensor() = default;
  Tensor(DType type, std::int64_t count) : dtype(type), bytes(count * traits(type).bytes) {}
  Tensor(DType type, const std::vector<double>& values) : Tensor(type, std::ssize(values)) {
    for (std::int64_t index = 0; index < std::ssize(values); ++index) set(index, values[index]);
  }

  bool empty() const { return bytes.empty(); }
  std::int64_t size() const { return std::ssize(bytes) / traits(dtype).bytes; }
  double operator[](std::int64_t index) const { return load_element(bytes.data(), index, dtype); }
  double at_or(std::int64_t index, double absent) const { return empty() ? absent : (*this)[index]; }
  void set(std::int64_t index, double value) { store_element(bytes.data(), index, dtype, value); }

  std::vector<double> values() const {
    std::vector<double> all(size());
    for (std::int64_t index = 0; index < size(); ++index) all[index] = (*this)[index];
    return all;
  }

  static void fields(auto& self, auto& io) { io(self.dtype, self.bytes); }
};

}  // namespace fuselab
