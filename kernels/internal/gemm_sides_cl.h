// Loads terms from either side of a matrix product that is not packed, whether or not it is transposed.
#pragma once

#include "gemm_terms_cl.h"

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
    FOR_EACH(index, 4) {
      const global DATA_TYPE* first = rhs.first + ((term + index) * rhs.term_step + column);
      terms[index] = rhs.in_vectors     ? to_reals(load_aligned(first))
                     : term + index < k ? load_reals(first, lanes_within(rhs.lines - column))
                                        : (termv)(0);
    }
    return;
  }
  TERM_TYPE lanes[4][VEC_SIZE];
  FOR_EACH(lane, VEC_SIZE) {
    const term4 quad = load_line(rhs, column + lane, term, k);
    lanes[0][lane] = quad.x;
    lanes[1][lane] = quad.y;
    lanes[2][lane] = quad.z;
    lanes[3][lane] = quad.w;
  }
  FOR_EACH(index, 4) terms[index] = VLOAD(lanes[index]);
}

// These are for gemm_block_cl.h.
typedef struct {
  Side left, right;
  int k;
} Operands;

ALWAYS_INLINE term4 load_row_quad(const Operands* operands, int row, int term) {
  return load_line(operands->left, row, term, operands->k);
}

ALWAYS_INLINE void load_column_quads(termv terms[4], const Operands* operands, int column, int term) {
  load_columns(terms, operands->right, column, term, operands->k);
}
