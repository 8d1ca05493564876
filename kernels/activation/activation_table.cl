// dst = f(src) for the 8-bit types, through a table of all 256 results, indexed by the input's bits.
#include "activation_cl.h"
#include "quantized_cl.h"
#include "rows_cl.h"

kernel void fill_activation_table(global DATA_TYPE* table, float src_scale, int src_zero_point,
                                  float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const int entry = get_global_id(0);
  const floatv x = dequantize((storedv)((STORED_TYPE)entry), src_scale, src_zero_point);
  store_stored(table + entry,
               quantize(ACTIVATE(floatv, x), dst_inverse_scale, dst_zero_point, out_min, out_max), 1);
}

kernel void activation_table(const global DATA_TYPE* src, long src_offset, long src_row_stride,
                             global DATA_TYPE* dst, long dst_offset, long dst_row_stride, long row_length,
                             long rows, const global DATA_TYPE* restrict table) {
  const RowPiece piece = row_piece(row_length, rows);
  if (piece.count <= 0) return;
  STORED_TYPE lanes[VEC_SIZE];
  VSTORE(load_stored(PIECE_OF(src, src_offset, src_row_stride, piece), piece.count), lanes);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = table[(uchar)lanes[lane]];
  store_stored(PIECE_OF(dst, dst_offset, dst_row_stride, piece), VLOAD(lanes), piece.count);
}
