// dst = f(src) for f32 and f16, but each anchor's box width and height are copied.
// The table covers one anchor's channels, and holds 1 for those that are copied.
#include "activation_cl.h"
#include "box_size.h"
#include "channel_table_cl.h"
#include "parts_cl.h"

kernel void fill_yolo_table(global real* table, uint channels, uint run) {
  const long channel = channel_to_fill(channels, run);
  if (channel >= 0) fill_entry(table, channels, run, 0, is_box_size(channel) ? 1.0f : 0.0f);
}

PIECE_INLINE void activate_piece(const global DATA_TYPE* src, global DATA_TYPE* dst, long size,
                                 CHANNEL_TABLE_PARAMETERS, RowPiece piece) {
  storedv values[PARTS];
  FOR_EACH_PART(part, piece) values[part] = load_piece(src + index_in_part(piece, part, size), piece);
  const realv copied = load_columns(CHANNEL_TABLE_ARGUMENTS, piece.column, 1).first;
  FOR_EACH_PART(part, piece) {
    const realv x = to_reals(values[part]);
    const realv activated = ACTIVATE(realv, x);
    store_piece(dst + index_in_part(piece, part, size), from_reals(copied > (realv)(0.0f) ? x : activated),
                piece);
  }
}

kernel void yolo(const global DATA_TYPE* src, global DATA_TYPE* dst, long size, CHANNEL_TABLE_PARAMETERS) {
  WITH_PARTS(size, is_word_aligned(src) && is_word_aligned(dst),
             activate_piece(src, dst, size, CHANNEL_TABLE_ARGUMENTS, piece));
}
