// Stores a tile of float sums that need nothing but the activation.
#pragma once

#include "gemm_tile_neon.h"

// Activates and stores up to `rows` rows of up to `columns` elements.
template <int kRows, int kCount>
NEON_INLINE void store_activated(const Totals (&totals)[kRows][kCount], DATA_TYPE* dst, int64_t pitch,
                                 int64_t rows, int64_t columns) {
  store_rows(totals, rows, columns, dst, pitch,
             [](DATA_TYPE* address, const auto& row) { store_row(address, row, Output{}); });
}
