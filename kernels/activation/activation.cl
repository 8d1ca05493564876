// dst = f(src) for f32 and f16.
#include "activation_cl.h"
#include "rows_cl.h"

kernel void activation_float(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                             global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                             long rows) {
  const RowPiece piece = row_piece(row_length, rows);
  if (piece.count <= 0) return;
  const realv x = load_reals(PIECE_OF(src, src_offset, src_row_stride, piece), piece.count);
  store_reals(PIECE_OF(dst, dst_offset, dst_row_stride, piece), ACTIVATE(realv, x), piece.count);
}
