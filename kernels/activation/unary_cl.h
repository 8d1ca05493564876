// What the OpenCL activation kernels share: their first arguments, and finding a work-item's elements.
#pragma once

#include "rows_cl.h"

#define UNARY_PARAMETERS                                                                                     \
  const global DATA_TYPE *src, long src_offset, long src_row_stride, global DATA_TYPE *dst, long dst_offset, \
      long dst_row_stride, long row_length, long rows

#define SRC_PIECE PIECE_OF(src, src_offset, src_row_stride, piece)
#define DST_PIECE PIECE_OF(dst, dst_offset, dst_row_stride, piece)

// Stores `result`, which is an expression of LOADED.
#define MAP_PIECE(result)                                                                                  \
  WITH_ROW_PIECE(row_length, rows,                                                                         \
                 is_word_aligned(AT_BYTES(src, src_offset)) && is_word_aligned(AT_BYTES(dst, dst_offset)), \
                 store_piece(DST_PIECE, result, piece))
#define LOADED load_piece(SRC_PIECE, piece)
