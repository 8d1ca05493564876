// Folds batch norm into a convolution's weights and bias, for floats. bias may be null.
// `run` weights in a row belong to one output channel. A thread's share is a range of channels.
#include "../internal/normalization_neon.h"
#include "../internal/rows_neon.h"

NEON_INLINE void scale_filter(const DATA_TYPE* filter, DATA_TYPE* folded, int64_t count, float scale) {
  const auto multiply = [&](auto x) { return x * splat_like(x, scale); };
  map_row([&](Register<DATA_TYPE> stored) { return in_working_precision(multiply, stored); }, folded, count,
          RowSource{filter});
}

extern "C" [[gnu::flatten]] void fold_batch_norm(const DATA_TYPE* weights, const DATA_TYPE* bias,
                                                 const DATA_TYPE* mean, const DATA_TYPE* variance,
                                                 const DATA_TYPE* gamma, const DATA_TYPE* beta, float epsilon,
                                                 DATA_TYPE* folded_weights, DATA_TYPE* folded_bias,
                                                 int64_t channels, int64_t run, int64_t size, int64_t begin,
                                                 int64_t end) {
  const Statistics statistics{mean, variance, gamma, beta, epsilon};
  const auto fold = [&](int64_t channel, int64_t count) {
    const float32x4_t scales = statistics.scale(channel, count);
    const float32x4_t biases = load_optional(bias, channel, count, 0.0F);
    store_floats(folded_bias + channel, statistics.normalized(biases, scales, channel, count), count);
    if (run == 1) {
      for (int64_t index = channel; index < size; index += channels) {
        store_floats(folded_weights + index, load_floats(weights + index, count) * scales, count);
      }
      return;
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      const int64_t first = (channel + lane) * run;
      scale_filter(weights + first, folded_weights + first, run, scales[lane]);
    }
  };
  int64_t channel = begin;
  for (; channel + kLanes<float> <= end; channel += kLanes<float>) fold(channel, kLanes<float>);
  if (channel < end) fold(channel, end - channel);
}
