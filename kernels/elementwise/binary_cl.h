// Fetches one work-item's operands, for all the OpenCL elementwise kernels.
#pragma once

#include "broadcast.h"
#include "rows_cl.h"

typedef struct {
  storedv left;
  storedv right;
  global DATA_TYPE* destination;
  int count;
} Operands;

static inline storedv load_operand(const global DATA_TYPE* first, long row_stride, int axes,
                                   const long* extents, RowPiece piece) {
  const global DATA_TYPE* row = AT_BYTES(first, operand_row(piece.row, axes, extents) * row_stride);
  if ((axes & 1) == 0) return splat_stored(row);
  return load_stored(row + piece.column, piece.count);
}

// Returns false for a work-item that has nothing to do.
static inline bool load_operands(BINARY_PARAMETERS(global), Operands* operands) {
  const RowPiece piece = row_piece(row_length, rows);
  if (piece.count <= 0) return false;
  operands->destination = PIECE_OF(dst, dst_offset, dst_row_stride, piece);
  operands->count = piece.count;
#if VECTOR_BYTES >= 4
  const global DATA_TYPE* left = PIECE_OF(lhs, lhs_offset, lhs_row_stride, piece);
  const global DATA_TYPE* right = PIECE_OF(rhs, rhs_offset, rhs_row_stride, piece);
  // One branch for both operands keeps their loads in flight together.
  if ((lhs_axes & rhs_axes) == EVERY_AXIS && piece.count == VEC_SIZE && is_word_aligned(left) &&
      is_word_aligned(right)) {
    const WORDS left_words = load_words(left);
    const WORDS right_words = load_words(right);
    operands->left = unpack_words(left_words);
    operands->right = unpack_words(right_words);
    return true;
  }
#endif
  const long extents[MAX_RANK] = {row_length, dim1, dim2, dim3, dim4, dim5};
  operands->left = load_operand(AT_BYTES(lhs, lhs_offset), lhs_row_stride, lhs_axes, extents, piece);
  operands->right = load_operand(AT_BYTES(rhs, rhs_offset), rhs_row_stride, rhs_axes, extents, piece);
  return true;
}
