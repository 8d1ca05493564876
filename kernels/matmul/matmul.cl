// Multiplies in register tiles, straight from global memory, since neither side is a constant to pack.
#include "../internal/gemm_place_cl.h"
#include "../internal/gemm_sides_cl.h"
#include "../internal/gemm_store_cl.h"

// Tells the compiler how a side is read, so that no branch lies between the loads.
ALWAYS_INLINE Side known_to_be(Side side, bool in_quads) {
  side.in_quads = in_quads;
  side.in_vectors = !in_quads;
  if (!in_quads) side.line_step = 1;
  return side;
}

ALWAYS_INLINE void add_terms(Tile* tile, Side left, Side right, Place place, int term, int k) {
  term4 quads[TILE_ROWS];
  FOR_EACH_ROW(row) quads[row] = load_line(left, place.first_row + row, term, k);
  termv columns[4];
  load_columns(columns, right, place.column, term, k);
  add_quads(tile, quads, columns);
}

kernel __attribute__((reqd_work_group_size(SLICE_SIZE * SLICES, 1, 1))) void matmul(
    const global DATA_TYPE* lhs, const global DATA_TYPE* rhs, global DATA_TYPE* dst, int m, int n, int k,
    int transpose_a, int transpose_b) {
  const Place place = place_in(m, n);
  const Side left = side_of(lhs, place.sample, m, k, !transpose_a);
  const Side right = side_of(rhs, place.sample, n, k, transpose_b);
  Tile tile = empty_tile();
  int term = place.has_outputs ? 4 * place.slice : k;
  if (left.in_quads && right.in_quads) {
    for (; term < k; term += 4 * SLICES)
      add_terms(&tile, known_to_be(left, true), known_to_be(right, true), place, term, k);
  } else if (left.in_quads && right.in_vectors) {
    for (; term < k; term += 4 * SLICES)
      add_terms(&tile, known_to_be(left, true), known_to_be(right, false), place, term, k);
  } else {
    for (; term < k; term += 4 * SLICES) add_terms(&tile, left, right, place, term, k);
  }
  settle(&tile);
#if SLICES > 1
  local totalv slice_totals[(SLICES - 1) * SLICE_SIZE * TILE_ROWS];
  sum_slices(&tile, slice_totals, place.slice, SLICES, get_local_id(0) % SLICE_SIZE, SLICE_SIZE);
#endif
  if (place.has_outputs && place.slice == 0) {
    store_activated(&tile, dst + (place.sample * m + place.first_row) * n + place.column, n,
                    m - place.first_row, n - place.column);
  }
}
