// Cuts a thread's share of the work at the ends of rows.
#pragma once

#include "vector_neon.h"

// Calls visit(row, column, count) for each part of a row among the elements from `begin` to `end`.
template <typename Visit>
NEON_INLINE void for_each_row_piece(int64_t begin, int64_t end, int64_t row_length, const Visit& visit) {
  int64_t row = begin / row_length;
  int64_t column = begin % row_length;
  for (int64_t remaining = end - begin; remaining > 0; ++row) {
    const int64_t count = remaining < row_length - column ? remaining : row_length - column;
    visit(row, column, count);
    remaining -= count;
    column = 0;
  }
}
