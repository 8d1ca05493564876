#pragma once

#include "harness/spec/formula/definition.h"

namespace fuselab {

// A row of a tensor is the elements that differ only in the dimensions that reductions run along.
class Rows {
 public:
  Rows(Shape shape, IndexSet reduced);

  std::int64_t length() const { return length_; }
  // An element's row, and its position in that row.
  std::pair<std::int64_t, std::int64_t> place_of(std::int64_t index) const;

 private:
  Shape shape_;
  IndexSet reduced_;
  std::int64_t length_ = 1;
};

// With sparse values, this many rows of a tensor together have a large element at every position.
inline constexpr std::int64_t kCoveringRows = 66;

// The values of the kinds of input that treat each row as a whole.
class RowPattern {
 public:
  RowPattern(const Rows& rows, Range range, DType type, Draw& draw)
      : rows_(rows), range_(range), type_(type), draw_(draw), seed_(draw.random().bits()) {}

  double value_at(std::int64_t index) const;
  // For a mask: none of a row, some of it, or all before or after some position; but never all of it.
  bool is_masked(std::int64_t index) const;

 private:
  double sparse_value(std::int64_t row, std::int64_t position) const;
  Random random_of(std::int64_t row) const { return Random(Random(seed_ + row).bits()); }

  const Rows& rows_;
  Range range_;
  DType type_;
  Draw& draw_;
  std::uint64_t seed_;
};

}  // namespace fuselab
