// Hands out rows to a one-dimensional launch of ceil_div(row_length, VEC_SIZE) * rows work-items.
// A dense tensor is passed as a single row, which needs no division.
#pragma once

#include "storage_cl.h"

typedef struct {
  long row;
  long column;
  // Not positive for a work-item that has nothing to do.
  int count;
  // Whole and aligned, as WITH_ROW_PIECE finds.
  bool is_plain;
} RowPiece;

static inline RowPiece row_piece(long row_length, long rows) {
  const ulong item = get_global_id(0);
  RowPiece piece = {0, item * VEC_SIZE, 0, false};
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

// Runs `statement` on the work-item's `piece`, if it has one. Most have a whole vector of a single row. If
// `aligned` says that each tensor's row is_word_aligned too, they run a copy of it without those branches.
#define WITH_ROW_PIECE(row_length, rows, aligned, statement)                             \
  do {                                                                                   \
    if ((rows) == 1 && get_global_id(0) < (ulong)(row_length) / VEC_SIZE && (aligned)) { \
      RowPiece piece = {0, get_global_id(0) * VEC_SIZE, VEC_SIZE, true};                 \
      statement;                                                                         \
    } else {                                                                             \
      RowPiece piece = row_piece(row_length, rows);                                      \
      if (piece.count > 0) statement;                                                    \
    }                                                                                    \
  } while (0)

// For the functions of such a statement.
#define PIECE_INLINE static inline __attribute__((always_inline))

// A CPU's own prefetcher falls behind a loop that also computes. The hint cannot fault.
static inline void fetch_ahead(const global DATA_TYPE* address) {
#if ON_CPU
  __builtin_prefetch((const global uchar*)address + 2048);
#endif
}

PIECE_INLINE storedv load_piece(const global DATA_TYPE* address, RowPiece piece) {
  fetch_ahead(address);
  return piece.is_plain ? unpack_words(load_words(address)) : load_stored(address, piece.count);
}

PIECE_INLINE void store_piece(global DATA_TYPE* address, storedv value, RowPiece piece) {
  fetch_ahead(address);
  if (piece.is_plain) {
    store_words(address, pack_words(value));
  } else {
    store_stored(address, value, piece.count);
  }
}
