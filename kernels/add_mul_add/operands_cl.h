// What the OpenCL add_mul_add kernels share: the table of mul and add, and one work-item's operands.
#pragma once

#include "aligned_cl.h"
#include "channel_table_cl.h"
#include "rows_cl.h"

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

// sum may be null.
#define ADD_MUL_ADD_PARAMETERS                                                                            \
  const global DATA_TYPE *lhs, const global DATA_TYPE *rhs, global DATA_TYPE *dst, global DATA_TYPE *sum, \
      long size, const global real *restrict table, uint channels, uint channels_inverse

typedef struct {
  storedv left;
  storedv right;
  realv factor;
  realv offset;
} Operands;

static inline Operands load_operands(const global DATA_TYPE* lhs, const global DATA_TYPE* rhs,
                                     const global real* restrict table, uint channels, uint channels_inverse,
                                     RowPiece piece) {
  Operands operands;
  operands.factor = load_column(table, channels, channels_inverse, 1, UINT_MAX, MUL_COLUMN, piece.column);
  operands.offset = load_column(table, channels, channels_inverse, 1, UINT_MAX, ADD_COLUMN, piece.column);
  lhs += piece.column;
  rhs += piece.column;
  if (is_aligned_vector(lhs, piece.count) && is_aligned_vector(rhs, piece.count)) {
    operands.left = load_aligned(lhs);
    operands.right = load_aligned(rhs);
  } else {
    operands.left = load_stored(lhs, piece.count);
    operands.right = load_stored(rhs, piece.count);
  }
  return operands;
}
