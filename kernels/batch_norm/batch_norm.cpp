// Computes dst = f(src * scale + shift) for floats, with the statistics folded by `prepare`.
#include "../internal/channel_table_neon.h"
#include "../internal/normalization_neon.h"
#include "activation_neon.h"

constexpr int64_t kScaleColumn = 0;
constexpr int64_t kShiftColumn = 1;

extern "C" void fill_batch_norm_table(Coefficient* table, int64_t channels, int64_t run,
                                      const DATA_TYPE* mean, const DATA_TYPE* variance,
                                      const DATA_TYPE* gamma, const DATA_TYPE* beta, float epsilon) {
  const Statistics statistics{mean, variance, gamma, beta, epsilon};
  fill_column(table, {channels, run}, kScaleColumn,
              [&](int64_t channel) { return statistics.scale(channel, 1)[0]; });
  fill_column(table, {channels, run}, kShiftColumn, [&](int64_t channel) {
    return statistics.normalized(vdupq_n_f32(0.0F), statistics.scale(channel, 1), channel, 1)[0];
  });
}

extern "C" [[gnu::flatten]] void batch_norm(const DATA_TYPE* src, DATA_TYPE* dst, const Coefficient* table,
                                            int64_t channels, int64_t run, int64_t begin, int64_t end) {
  map_by_channel(table, {channels, run}, begin, end, src, dst, [](Coefficients coefficients, auto x) {
    return activate(multiply_add(coefficients.column(kShiftColumn), x, coefficients.column(kScaleColumn)));
  });
}
