// Multiplies in register tiles, straight from global memory, since neither side is a constant to pack.
// A work-group has LOCAL_X by LOCAL_Y tiles. SLICES work-items share each tile's sums, which keeps a GPU busy
// where the outputs are few.
#include "../internal/gemm_store_cl.h"

// One side of the product is `lines` lines of k terms: the rows of lhs, or the columns of rhs.
typedef struct {
  const global DATA_TYPE* first;
  int lines, line_step, term_step;
  // Whether each line can be read in aligned quads, and whether each of a quad's terms can be read in aligned
  // vectors across the lines.
  bool in_quads, in_vectors;
} Side;

ALWAYS_INLINE Side side_of(const global DATA_TYPE* tensor, int sample, int lines, int k, bool k_is_fastest) {
  Side side = {tensor + sample * lines * k, lines, k_is_fastest ? k : 1, k_is_fastest ? 1 : lines};
  side.in_quads = lies_in_quads(tensor, k, side.term_step);
  side.in_vectors = !k_is_fastest && k % 4 == 0 && lines % VEC_SIZE == 0 && is_word_aligned(tensor);
  return side;
}

// Terms from k on are 0. Lines past the end repeat the last one, and are not stored.
ALWAYS_INLINE term4 load_line(Side side, int line, int term, int k) {
  const global DATA_TYPE* first =
      side.first + (min(line, side.lines - 1) * side.line_step + term * side.term_step);
  if (side.in_quads) return to_term4(load_quad(first), 0);
  return to_term4(gather_quad((const global STORED_TYPE*)first, side.term_step, k - term, 0), 0);
}

// Loads four terms of VEC_SIZE columns, as a vector for each term.
ALWAYS_INLINE void load_columns(termv terms[4], Side rhs, int column, int term, int k) {
  if (!rhs.in_quads && rhs.line_step == 1) {
#pragma unroll
    for (int index = 0; index < 4; ++index) {
      const global DATA_TYPE* first = rhs.first + ((term + index) * rhs.term_step + column);
      terms[index] = rhs.in_vectors     ? to_reals(load_aligned(first))
                     : term + index < k ? load_reals(first, lanes_within(rhs.lines - column))
                                        : (termv)(0);
    }
    return;
  }
  TERM_TYPE lanes[4][VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    const term4 quad = load_line(rhs, column + lane, term, k);
    lanes[0][lane] = quad.x;
    lanes[1][lane] = quad.y;
    lanes[2][lane] = quad.z;
    lanes[3][lane] = quad.w;
  }
#pragma unroll
  for (int index = 0; index < 4; ++index) terms[index] = VLOAD(lanes[index]);
}

// Tells the compiler how a side is read, so that no branch lies between the loads.
ALWAYS_INLINE Side known_to_be(Side side, bool in_quads) {
  side.in_quads = in_quads;
  side.in_vectors = !in_quads;
  if (!in_quads) side.line_step = 1;
  return side;
}

ALWAYS_INLINE void add_terms(Tile* tile, Side left, Side right, int first_row, int column, int term, int k) {
  term4 quads[TILE_ROWS];
  FOR_EACH_ROW(row) quads[row] = load_line(left, first_row + row, term, k);
  termv columns[4];
  load_columns(columns, right, column, term, k);
  add_quads(tile, quads, columns);
}

kernel __attribute__((reqd_work_group_size(LOCAL_X, LOCAL_Y, SLICES))) void matmul(
    const global DATA_TYPE* lhs, const global DATA_TYPE* rhs, global DATA_TYPE* dst, int m, int n, int k,
    int transpose_a, int transpose_b) {
  // All groups lie along one dimension, since some GPUs have few along the others.
  const uint across = (n + LOCAL_X * VEC_SIZE - 1) / (LOCAL_X * VEC_SIZE);
  const uint down = (m + LOCAL_Y * TILE_ROWS - 1) / (LOCAL_Y * TILE_ROWS);
  const uint group = get_group_id(0);
  const int column = (group % across * LOCAL_X + get_local_id(0)) * VEC_SIZE;
  const int first_row = (group / across % down * LOCAL_Y + get_local_id(1)) * TILE_ROWS;
  const int sample = group / across / down;
  const int slice = get_local_id(2);
  const bool has_outputs = first_row < m && column < n;

  const Side left = side_of(lhs, sample, m, k, !transpose_a);
  const Side right = side_of(rhs, sample, n, k, transpose_b);
  Tile tile = empty_tile();
  int term = has_outputs ? 4 * slice : k;
  if (left.in_quads && right.in_quads) {
    for (; term < k; term += 4 * SLICES)
      add_terms(&tile, known_to_be(left, true), known_to_be(right, true), first_row, column, term, k);
  } else if (left.in_quads && right.in_vectors) {
    for (; term < k; term += 4 * SLICES)
      add_terms(&tile, known_to_be(left, true), known_to_be(right, false), first_row, column, term, k);
  } else {
    for (; term < k; term += 4 * SLICES) add_terms(&tile, left, right, first_row, column, term, k);
  }
  settle(&tile);
#if SLICES > 1
  local totalv slice_totals[(SLICES - 1) * LOCAL_X * LOCAL_Y * TILE_ROWS];
  sum_slices(&tile, slice_totals, slice, SLICES, get_local_id(1) * LOCAL_X + get_local_id(0),
             LOCAL_X * LOCAL_Y);
#endif
  if (has_outputs && slice == 0)
    store_activated(&tile, dst + (sample * m + first_row) * n + column, n, m - first_row, n - column);
}
