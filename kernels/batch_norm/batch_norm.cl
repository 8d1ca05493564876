// dst = f(src * scale + shift) for f32 and f16, with the statistics folded by `prepare`.
#include "activation_cl.h"
#include "channel_table_cl.h"
#include "normalization_cl.h"
#include "rows_cl.h"

#define SCALE_COLUMN 0
#define SHIFT_COLUMN 1

kernel void fill_batch_norm_table(global real* table, uint channels, uint run, STATISTICS_PARAMETERS) {
  const long channel = channel_to_fill(channels, run);
  if (channel < 0) return;
  const floatv scale = normalizing_scale(STATISTICS_ARGUMENTS, channel, 1);
  const floatv shift = normalized((floatv)(0.0f), STATISTICS_ARGUMENTS, channel, 1);
  fill_entry(table, channels, run, SCALE_COLUMN, first_lane(scale));
  fill_entry(table, channels, run, SHIFT_COLUMN, first_lane(shift));
}

kernel void batch_norm(const global DATA_TYPE* src, global DATA_TYPE* dst, long size,
                       CHANNEL_TABLE_PARAMETERS) {
  const RowPiece piece = row_piece(size, 1);
  if (piece.count <= 0) return;
  const realv scale = load_column(CHANNEL_TABLE_ARGUMENTS, SCALE_COLUMN, piece.column);
  const realv shift = load_column(CHANNEL_TABLE_ARGUMENTS, SHIFT_COLUMN, piece.column);
  const realv x = load_reals(src + piece.column, piece.count) * scale + shift;
  store_reals(dst + piece.column, ACTIVATE(realv, x), piece.count);
}
