// Stores a tile of float sums that need nothing but the activation.
#pragma once

#include "gemm_tile_neon.h"

// Activates and stores up to `rows` rows of up to `columns` elements.
NEON_INLINE void store_activated(const Totals (&totals)[TILE_ROWS][kTotalsPerRow], DATA_TYPE* dst,
                                 int64_t pitch, int64_t rows, int64_t columns) {
  const auto no_channels = [](int64_t /*row*/, int64_t /*index*/) { return ChannelLanes{}; };
  store_tile(totals, rows, columns, no_channels, Output{}, dst, pitch);
}
