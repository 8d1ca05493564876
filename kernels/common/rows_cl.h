// Hands out rows to a one-dimensional launch of ceil_div(row_length, VEC_SIZE) * rows work-items.
// A dense tensor is passed as a single row, which needs no division.
#pragma once

#include "storage_cl.h"

typedef struct {
  long row;
  long column;
  // Not positive for a work-item that has nothing to do.
  int count;
} RowPiece;

static inline RowPiece row_piece(long row_length, long rows) {
  const ulong item = get_global_id(0);
  RowPiece piece = {0, item * VEC_SIZE, 0};
  if (rows > 1) {
    const ulong items_per_row = ((ulong)row_length + VEC_SIZE - 1) / VEC_SIZE;
    piece.row = item / items_per_row;
    piece.column = (item - piece.row * items_per_row) * VEC_SIZE;
  }
  if (piece.row < rows) piece.count = lanes_within(row_length - piece.column);
  return piece;
}

#define PIECE_OF(tensor, offset, row_stride, piece) \
  (AT_BYTES(tensor, (offset) + (piece).row * (row_stride)) + (piece).column)
