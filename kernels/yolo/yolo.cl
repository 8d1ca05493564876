// dst = f(src) for f32 and f16, but each anchor's box width and height are copied.
// The table covers one anchor's channels, and holds 1 for those that are copied.
#include "activation_cl.h"
#include "box_size.h"
#include "channel_table_cl.h"
#include "rows_cl.h"

kernel void fill_yolo_table(global real* table, uint channels, uint run) {
  const long channel = channel_to_fill(channels, run);
  if (channel >= 0) fill_entry(table, channels, run, 0, is_box_size(channel) ? 1.0f : 0.0f);
}

kernel void yolo(const global DATA_TYPE* src, global DATA_TYPE* dst, long size, CHANNEL_TABLE_PARAMETERS) {
  const RowPiece piece = row_piece(size, 1);
  if (piece.count <= 0) return;
  const realv copied = load_column(CHANNEL_TABLE_ARGUMENTS, 0, piece.column);
  const realv x = load_reals(src + piece.column, piece.count);
  const realv activated = ACTIVATE(realv, x);
  store_reals(dst + piece.column, copied > (realv)(0.0f) ? x : activated, piece.count);
}
