// Computes dst = f(src * scale + shift) for floats. `prepare` folds the statistics into a ChannelTable
// of scales and shifts.
#define TABLE_COLUMNS 2
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

// gamma and beta may be null.
kernel void fill_batch_norm_table(global real* entries, uint channels, uint run, const global DATA_TYPE* mean,
                                  const global DATA_TYPE* variance, const global DATA_TYPE* gamma,
                                  const global DATA_TYPE* beta, float epsilon) {
  const size_t entry = get_global_id(0);
  if (entry >= column_length(channels, run)) return;
  const uint channel = channel_of_entry(entry, channels, run);
  const float scale =
      (gamma ? load_float(gamma + channel) : 1.0f) * rsqrt(load_float(variance + channel) + epsilon);
  const float shift = -load_float(mean + channel) * scale + (beta ? load_float(beta + channel) : 0.0f);
  entries[entry] = (real)scale;
  entries[column_length(channels, run) + entry] = (real)shift;
}

ALWAYS_INLINE storedv map_vector(storedv value, Coefficients folded) {
  const realv x = to_reals(value) * folded.first + folded.last;
  return from_reals(ACTIVATE(realv, x));
}

kernel void batch_norm(const global DATA_TYPE* src, global DATA_TYPE* dst, long part_size,
                       const global real* restrict entries, uint channels, uint channels_inverse, uint run,
                       uint run_inverse) {
  const ChannelTable table = {entries, channels, channels_inverse, run, run_inverse};
  map_by_channel(src, dst, part_size, table, /*needs_aligned_entries=*/true);
}
