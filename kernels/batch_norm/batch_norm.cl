// Computes dst = f(src * scale + shift) for f32 and f16. `prepare` folds the statistics into a ChannelTable
// of scales and shifts.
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
  const float shift = fma(-load_float(mean + channel), scale, beta ? load_float(beta + channel) : 0.0f);
  entries[entry] = (real)scale;
  entries[column_length(channels, run) + entry] = (real)shift;
}

ALWAYS_INLINE storedv normalized(storedv value, Coefficients folded) {
  const realv x = to_reals(value) * folded.first + folded.last;
  return from_reals(ACTIVATE(realv, x));
}

kernel void batch_norm(const global DATA_TYPE* src, global DATA_TYPE* dst, long part_size,
                       const global real* restrict entries, uint channels, uint channels_inverse, uint run,
                       uint run_inverse) {
  const ChannelTable table = {entries, channels, channels_inverse, run, run_inverse};

  if (has_whole_vector_in_each_part(part_size) && has_aligned_entries(table) && is_word_aligned(src) &&
      is_word_aligned(dst)) {
    const long first = get_global_id(0) * VEC_SIZE;
    storedv values[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; ++part) values[part] = load_aligned(src + part * part_size + first);
    const Coefficients folded = load_coefficients(table, 2, first);
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      store_aligned(dst + part * part_size + first, normalized(values[part], folded));
  } else {
    const Span span = find_span(part_size, 1);
    if (span.count > 0) {
#pragma unroll 1
      for (long part = 0; part < PARTS; ++part) {
        const long index = part * part_size + span.column;
        const storedv value = load_stored(src + index, span.count);
        store_stored(dst + index, normalized(value, load_coefficients(table, 2, span.column)), span.count);
      }
    }
  }
}
