// Cuts a dense tensor into PARTS parts of `size` elements, which each start a new pattern of channels. A
// work-item takes the same piece of every part, so it finds its coefficients once, and a GPU has more loads
// in flight.
#pragma once

#include "rows_cl.h"

#ifndef PARTS
#define PARTS 1
#endif

// As WITH_ROW_PIECE. Pieces that are not plain take many registers, so they come one part at a time.
#define WITH_PARTS(size, aligned, statement)                                             \
  WITH_ROW_PIECE(size, 1, (PARTS == 1 || ON_CPU || (size) % VEC_SIZE == 0) && (aligned), \
                 _Pragma("unroll 1") for (; piece.row < PARTS; piece.row += PARTS_AT_ONCE(piece)) statement)

#define PARTS_AT_ONCE(piece) ((piece).is_plain ? PARTS : 1)
#define FOR_EACH_PART(part, piece) _Pragma("unroll") for (int part = 0; part < PARTS_AT_ONCE(piece); ++part)

static inline long index_in_part(RowPiece piece, int part, long size) {
  return (piece.row + part) * size + piece.column;
}
