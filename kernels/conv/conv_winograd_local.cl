// Multiplies a Winograd convolution's points by its filters through local memory, for GPUs that have it.
#include "../internal/gemm_sides_cl.h"
#include "winograd_cl.h"

// This needs the Operands above.
#include "../internal/gemm_block_cl.h"

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void winograd_products(PRODUCT_PARAMETERS) {
  local GroupMemory memory;
  const int rows = samples * tiles;
  const Place place = place_in(rows, out_channels);
  const Operands operands = {side_of(points, place.sample, rows, depth, true),
                             side_of(filters, place.sample, pitch, depth, false), depth};
  Tile sums;
  if (multiply_block(&sums, &memory, &operands, place, out_channels, depth, false))
    store_products(&sums, products, place, rows, tiles, out_channels);
}
