// Folds batch norm into a convolution's weights and bias, for f32 and f16. bias may be null.
// `run` weights in a row belong to one output channel. If it is 1, a row of the launch is one tap of all
// the channels; otherwise it is one channel's filter.
#include "normalization_cl.h"
#include "rows_cl.h"

static inline realv narrow_to_reals(floatv value) {
#if defined(NATIVE_HALF) && NATIVE_HALF
  return CONVERT(half, value);
#else
  return value;
#endif
}

kernel void fold_batch_norm(const global DATA_TYPE* weights, const global DATA_TYPE* bias,
                            STATISTICS_PARAMETERS, global DATA_TYPE* folded_weights,
                            global DATA_TYPE* folded_bias, long channels, long run, long rows) {
  // The first work-items also fold the bias.
  const RowPiece biases = row_piece(channels, 1);
  if (biases.count > 0) {
    const floatv x = load_optional(bias, biases.column, biases.count, 0.0f);
    store_floats(folded_bias + biases.column,
                 normalized(x, STATISTICS_ARGUMENTS, biases.column, biases.count), biases.count);
  }

  const long row_length = run == 1 ? channels : run;
  const RowPiece piece = row_piece(row_length, rows);
  if (piece.count <= 0) return;
  const floatv scale = run == 1 ? normalizing_scale(STATISTICS_ARGUMENTS, piece.column, piece.count)
                                : (floatv)(first_lane(normalizing_scale(STATISTICS_ARGUMENTS, piece.row, 1)));
  const long index = piece.row * row_length + piece.column;
  store_reals(folded_weights + index, load_reals(weights + index, piece.count) * narrow_to_reals(scale),
              piece.count);
}
