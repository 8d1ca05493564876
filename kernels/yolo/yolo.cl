// Computes dst = f(src) for f32 and f16, but copies each anchor's box width and height. The ChannelTable
// covers one anchor's channels, and holds 1 for those that are copied.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"
#include "box_size.h"

kernel void fill_yolo_table(global real* entries, uint channels, uint run) {
  const size_t entry = get_global_id(0);
  if (entry < column_length(channels, run))
    entries[entry] = (real)is_box_size(channel_of_entry(entry, channels, run));
}

ALWAYS_INLINE storedv activated_or_copied(storedv value, realv copied) {
  const realv x = to_reals(value);
  const realv activated = ACTIVATE(realv, x);
  return from_reals(copied > (realv)(0.0f) ? x : activated);
}

kernel void yolo(const global DATA_TYPE* src, global DATA_TYPE* dst, long part_size,
                 const global real* restrict entries, uint channels, uint channels_inverse, uint run,
                 uint run_inverse) {
  const ChannelTable table = {entries, channels, channels_inverse, run, run_inverse};

  if (has_whole_vector_in_each_part(part_size) && is_word_aligned(src) && is_word_aligned(dst)) {
    const long first = get_global_id(0) * VEC_SIZE;
    storedv values[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; ++part) values[part] = load_aligned(src + part * part_size + first);
    const realv copied = load_coefficients(table, 1, first).first;
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      store_aligned(dst + part * part_size + first, activated_or_copied(values[part], copied));
  } else {
    const Span span = find_span(part_size, 1);
    if (span.count > 0) {
#pragma unroll 1
      for (long part = 0; part < PARTS; ++part) {
        const long index = part * part_size + span.column;
        const storedv value = load_stored(src + index, span.count);
        store_stored(dst + index, activated_or_copied(value, load_coefficients(table, 1, span.column).first),
                     span.count);
      }
    }
  }
}
