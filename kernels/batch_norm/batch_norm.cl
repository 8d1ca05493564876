// dst = f(src * scale + shift) for f32 and f16, with the statistics folded by `prepare`.
#include "activation_cl.h"
#include "channel_table_cl.h"
#include "normalization_cl.h"
#include "parts_cl.h"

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

PIECE_INLINE void normalize_piece(const global DATA_TYPE* src, global DATA_TYPE* dst, long size,
                                  CHANNEL_TABLE_PARAMETERS, RowPiece piece) {
  storedv values[PARTS];
  FOR_EACH_PART(part, piece) values[part] = load_piece(src + index_in_part(piece, part, size), piece);
  const Coefficients folded = load_columns(CHANNEL_TABLE_ARGUMENTS, piece.column, 2);
  FOR_EACH_PART(part, piece) {
    const realv x = to_reals(values[part]) * folded.first + folded.second;
    store_piece(dst + index_in_part(piece, part, size), from_reals(ACTIVATE(realv, x)), piece);
  }
}

kernel void batch_norm(const global DATA_TYPE* src, global DATA_TYPE* dst, long size,
                       CHANNEL_TABLE_PARAMETERS) {
  WITH_PARTS(size, has_plain_entries(channels, run) && is_word_aligned(src) && is_word_aligned(dst),
             normalize_piece(src, dst, size, CHANNEL_TABLE_ARGUMENTS, piece));
}
