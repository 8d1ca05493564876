// What the OpenCL add_mul_add kernels share: the table of mul and add, and one work-item's operands.
#pragma once

#include "channel_table_cl.h"
#include "parts_cl.h"

#define MUL_COLUMN 0
#define ADD_COLUMN 1

// The 8-bit types have f32 coefficients.
#if STORED_BYTES == 1
#define COEFFICIENT_TYPE float
#define LOAD_COEFFICIENT(address) (*(address))
#else
#define COEFFICIENT_TYPE DATA_TYPE
#define LOAD_COEFFICIENT(address) load_float(address)
#endif

kernel void fill_add_mul_add_table(global real* table, uint channels, const global COEFFICIENT_TYPE* mul,
                                   const global COEFFICIENT_TYPE* add) {
  const long channel = channel_to_fill(channels, 1);
  if (channel < 0) return;
  fill_entry(table, channels, 1, MUL_COLUMN, LOAD_COEFFICIENT(mul + channel));
  fill_entry(table, channels, 1, ADD_COLUMN, LOAD_COEFFICIENT(add + channel));
}

// sum may be null. `size` is that of one part.
#define ADD_MUL_ADD_PARAMETERS                                                                            \
  const global DATA_TYPE *lhs, const global DATA_TYPE *rhs, global DATA_TYPE *dst, global DATA_TYPE *sum, \
      long size, const global real *restrict table, uint channels, uint channels_inverse
#define ADD_MUL_ADD_ARGUMENTS lhs, rhs, dst, sum, size, table, channels, channels_inverse

#define WITH_OPERANDS(statement)                                                               \
  WITH_PARTS(size,                                                                             \
             has_plain_entries(channels, 1) && is_word_aligned(lhs) && is_word_aligned(rhs) && \
                 is_word_aligned(dst) && is_word_aligned(sum),                                 \
             statement)

typedef struct {
  storedv left[PARTS];
  storedv right[PARTS];
  realv factor;
  realv offset;
} Operands;

PIECE_INLINE Operands load_operands(ADD_MUL_ADD_PARAMETERS, RowPiece piece) {
  Operands operands;
  FOR_EACH_PART(part, piece) {
    operands.left[part] = load_piece(lhs + index_in_part(piece, part, size), piece);
    operands.right[part] = load_piece(rhs + index_in_part(piece, part, size), piece);
  }
  const Coefficients both = load_columns(table, channels, channels_inverse, 1, UINT_MAX, piece.column, 2);
  operands.factor = both.first;
  operands.offset = both.second;
  return operands;
}
