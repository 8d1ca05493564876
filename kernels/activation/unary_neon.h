// Walks over src and dst for the NEON activation kernels.
#pragma once

#include "../internal/rows_neon.h"

// A dense tensor is passed as a single row.
#define UNARY_PARAMETERS                                                                                \
  const DATA_TYPE *src, int64_t src_offset, int64_t src_row_stride, DATA_TYPE *dst, int64_t dst_offset, \
      int64_t dst_row_stride, int64_t row_length, int64_t begin, int64_t end
#define UNARY_ARGUMENTS \
  src, src_offset, src_row_stride, dst, dst_offset, dst_row_stride, row_length, begin, end

template <typename Operation>
NEON_INLINE void map_unary(UNARY_PARAMETERS, const Operation& operation) {
  for_each_row_piece(begin, end, row_length, [&](int64_t row, int64_t column, int64_t count) {
    map_row(operation, at_bytes(dst, dst_offset + row * dst_row_stride) + column, count,
            RowSource{at_bytes(src, src_offset + row * src_row_stride) + column});
  });
}
