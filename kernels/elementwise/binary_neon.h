// Walks over lhs, rhs and dst for the NEON elementwise kernels.
#pragma once

#include "../internal/rows_neon.h"
#include "broadcast.h"

// These are the first arguments of each kernel. Dense tensors of one shape are passed as a single row. A
// thread's share is a range of dst's elements.
#define BINARY_PARAMETERS                                                                                 \
  const DATA_TYPE *lhs, int64_t lhs_offset, int64_t lhs_row_stride, int lhs_axes, const DATA_TYPE *rhs,   \
      int64_t rhs_offset, int64_t rhs_row_stride, int rhs_axes, DATA_TYPE *dst, int64_t dst_offset,       \
      int64_t dst_row_stride, int64_t row_length, int64_t rows, int64_t dim1, int64_t dim2, int64_t dim3, \
      int64_t dim4, int64_t dim5, int64_t begin, int64_t end
#define BINARY_ARGUMENTS                                                                                 \
  lhs, lhs_offset, lhs_row_stride, lhs_axes, rhs, rhs_offset, rhs_row_stride, rhs_axes, dst, dst_offset, \
      dst_row_stride, row_length, rows, dim1, dim2, dim3, dim4, dim5, begin, end

constexpr int64_t kElementBytes = sizeof(DATA_TYPE);

// This is one step of a repeated element, which lets the same loop serve every kind of broadcast.
using Copies = DATA_TYPE[kRegistersPerStep * kRegisterLanes];

class Operand {
 public:
  Operand(const DATA_TYPE* first, int64_t row_stride, int axes)
      : first_(first), row_stride_(row_stride), axes_(axes) {}

  // Tells whether a row can run on along `axis`: the operand repeats on both, or advances on both without a
  // gap.
  bool continues_along(int axis, int64_t row_length) const {
    return advances(axis) == advances(0) && (!advances(0) || row_stride_ == row_length * kElementBytes);
  }

  void lengthen_rows(int64_t factor) {
    if (advances(0)) row_stride_ *= factor;
  }

  RowSource source(int64_t row, int64_t column, const int64_t* extents, Copies& copies) const {
    const DATA_TYPE* start = at_bytes(first_, operand_row(row, axes_, extents) * row_stride_);
    if (advances(0)) return {start + column};
    const DATA_TYPE element = *start;
#pragma GCC unroll 64
    for (DATA_TYPE& copy : copies) copy = element;
    return {copies, 0};
  }

 private:
  bool advances(int axis) const { return (axes_ >> axis & 1) != 0; }

  const DATA_TYPE* first_;
  int64_t row_stride_;
  int axes_;
};

// Computes dst = operation(lhs, rhs), on registers.
template <typename Operation>
NEON_INLINE void map_binary(BINARY_PARAMETERS, const Operation& operation) {
  Operand left(at_bytes(lhs, lhs_offset), lhs_row_stride, lhs_axes);
  Operand right(at_bytes(rhs, rhs_offset), rhs_row_stride, rhs_axes);
  int64_t extents[MAX_RANK] = {row_length, dim1, dim2, dim3, dim4, dim5};
  // Join inner axes into longer rows, such as a whole plane for a per-channel operand in NCHW.
  for (int axis = 1; axis < MAX_RANK && rows > 1; ++axis) {
    const int64_t factor = extents[axis];
    if (factor == 1) continue;
    if (dst_row_stride != row_length * kElementBytes || !left.continues_along(axis, row_length) ||
        !right.continues_along(axis, row_length))
      break;
    left.lengthen_rows(factor);
    right.lengthen_rows(factor);
    dst_row_stride *= factor;
    row_length *= factor;
    extents[axis] = 1;
  }
  Copies left_copies;
  Copies right_copies;
  for_each_row_piece(begin, end, row_length, [&](int64_t row, int64_t column, int64_t count) {
    map_row(operation, at_bytes(dst, dst_offset + row * dst_row_stride) + column, count,
            left.source(row, column, extents, left_copies), right.source(row, column, extents, right_copies));
  });
}
