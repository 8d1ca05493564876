// Multiplies through local memory, for GPUs that have it. A work-group reads each term of its block once.
#include "../internal/gemm_sides_cl.h"
#include "../internal/gemm_store_cl.h"

// This needs the Operands above.
#include "../internal/gemm_block_cl.h"

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void matmul_local(
    const global DATA_TYPE* lhs, const global DATA_TYPE* rhs, global DATA_TYPE* dst, int m, int n, int k,
    int transpose_a, int transpose_b) {
  local GroupMemory memory;
  const Place place = place_in(m, n);
  const Operands operands = {side_of(lhs, place.sample, m, k, !transpose_a),
                             side_of(rhs, place.sample, n, k, transpose_b), k};
  Tile tile;
  if (multiply_block(&tile, &memory, &operands, place, n, k, transpose_a)) {
    store_activated(&tile, dst + (place.sample * m + place.first_row) * n + place.column, n,
                    m - place.first_row, n - place.column);
  }
}
