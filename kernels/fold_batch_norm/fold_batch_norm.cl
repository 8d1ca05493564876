// Folds batch norm into a convolution's weights and bias, for floats. bias, gamma and beta may be null.
// `run` weights in a row belong to one output channel. If it is 1, a row of the launch is one tap of all the
// channels. Otherwise it is one channel's filter.
#include "../internal/streaming_cl.h"

static inline floatv load_optional(const global DATA_TYPE* values, long channel, int count, float absent) {
  return values ? load_floats(values + channel, count) : (floatv)(absent);
}

static inline floatv load_scales(const global DATA_TYPE* gamma, const global DATA_TYPE* variance,
                                 float epsilon, long channel, int count) {
  return load_optional(gamma, channel, count, 1.0f) * rsqrt(load_floats(variance + channel, count) + epsilon);
}

static inline floatv normalized(floatv x, const global DATA_TYPE* mean, const global DATA_TYPE* variance,
                                const global DATA_TYPE* gamma, const global DATA_TYPE* beta, float epsilon,
                                long channel, int count) {
  return (x - load_floats(mean + channel, count)) * load_scales(gamma, variance, epsilon, channel, count) +
         load_optional(beta, channel, count, 0.0f);
}

kernel void fold_batch_norm(const global DATA_TYPE* weights, const global DATA_TYPE* bias,
                            const global DATA_TYPE* mean, const global DATA_TYPE* variance,
                            const global DATA_TYPE* gamma, const global DATA_TYPE* beta, float epsilon,
                            global DATA_TYPE* folded_weights, global DATA_TYPE* folded_bias, long channels,
                            long run, long rows) {
  // The first work-items also fold the bias.
  const Span biases = find_span(channels, 1);
  if (biases.count > 0) {
    const floatv x = load_optional(bias, biases.column, biases.count, 0.0f);
    store_stored(
        folded_bias + biases.column,
        from_floats(normalized(x, mean, variance, gamma, beta, epsilon, biases.column, biases.count)),
        biases.count);
  }

  const long row_length = run == 1 ? channels : run;
  const Span span = find_span(row_length, rows);
  if (span.count <= 0) return;
  floatv scales;
  if (run == 1) {
    scales = load_scales(gamma, variance, epsilon, span.column, span.count);
  } else {
    scales = (gamma ? load_float(gamma + span.row) : 1.0f) * rsqrt(load_float(variance + span.row) + epsilon);
  }
  const long index = span.row * row_length + span.column;
  store_stored(folded_weights + index,
               from_reals(load_reals(weights + index, span.count) * CONVERT(REAL_TYPE, scales)), span.count);
}
