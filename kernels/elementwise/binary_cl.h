// Fetches one work-item's operands, for all the OpenCL elementwise kernels.
#pragma once

#include "broadcast.h"
#include "rows_cl.h"

PIECE_INLINE storedv load_operand(const global DATA_TYPE* first, long row_stride, int axes, long dim1,
                                  long dim2, long dim3, long dim4, long dim5, RowPiece piece) {
  const long extents[MAX_RANK] = {0, dim1, dim2, dim3, dim4, dim5};
  const global DATA_TYPE* row = AT_BYTES(first, operand_row(piece.row, axes, extents) * row_stride);
  if ((axes & 1) == 0) return splat_stored(row);
  return load_piece(row + piece.column, piece);
}

#define OPERAND_PIECE(tensor) PIECE_OF(tensor, tensor##_offset, tensor##_row_stride, piece)
#define LOADED(tensor)                                                                                  \
  load_operand(AT_BYTES(tensor, tensor##_offset), tensor##_row_stride, tensor##_axes, dim1, dim2, dim3, \
               dim4, dim5, piece)

// Stores `result`, which is an expression of LOADED(lhs) and LOADED(rhs).
#define COMBINE_PIECES(result)                                                                          \
  WITH_ROW_PIECE(                                                                                       \
      row_length, rows,                                                                                 \
      lhs_axes == EVERY_AXIS && rhs_axes == EVERY_AXIS && is_word_aligned(AT_BYTES(lhs, lhs_offset)) && \
          is_word_aligned(AT_BYTES(rhs, rhs_offset)) && is_word_aligned(AT_BYTES(dst, dst_offset)),     \
      store_piece(OPERAND_PIECE(dst), result, piece))
