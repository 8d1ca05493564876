// dst = f(src) for the 8-bit types, computed in float. For activations that cost less than a look-up.
#include "activation_cl.h"
#include "quantized_cl.h"
#include "rows_cl.h"

kernel void activation_quantized(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                                 global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                                 long rows, float src_scale, int src_zero_point, float dst_inverse_scale,
                                 int dst_zero_point, int out_min, int out_max) {
  const RowPiece piece = row_piece(row_length, rows);
  if (piece.count <= 0) return;
  const storedv stored = load_stored(PIECE_OF(src, src_offset, src_row_stride, piece), piece.count);
  const floatv x = dequantize(stored, src_scale, src_zero_point);
  const storedv result = quantize(ACTIVATE(floatv, x), dst_inverse_scale, dst_zero_point, out_min, out_max);
  store_stored(PIECE_OF(dst, dst_offset, dst_row_stride, piece), result, piece.count);
}
