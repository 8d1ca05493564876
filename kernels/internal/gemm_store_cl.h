// Stores a tile of float sums whose rows may lie any distance apart.
#pragma once

#include "activation_cl.h"
#include "gemm_tile_cl.h"

// Activates and stores up to `rows` rows of up to `columns` elements. Both are above 0.
ALWAYS_INLINE void store_activated(const Tile* tile, global DATA_TYPE* dst, int pitch, int rows,
                                   int columns) {
  // The copy lets the second loop stay rolled while the tile stays in registers.
  floatv sums[TILE_ROWS];
  FOR_EACH_ROW(row) sums[row] = tile->totals[row];
#pragma unroll 1
  for (int row = 0; row < min(TILE_ROWS, rows); ++row) {
    const floatv sum = sums[row];
    store_stored(dst + row * pitch, from_floats(ACTIVATE(floatv, sum)), lanes_within(columns));
  }
}
