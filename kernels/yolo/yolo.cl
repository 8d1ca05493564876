// Computes dst = f(src) for floats, but copies each anchor's box width and height. The ChannelTable
// covers one anchor's channels, and holds 1 for those that are copied.
#define TABLE_COLUMNS 1
#include "../internal/streaming_cl.h"
#include "activation_cl.h"
#include "box_size.h"

kernel void fill_yolo_table(global real* entries, uint channels, uint run) {
  const size_t entry = get_global_id(0);
  if (entry < column_length(channels, run))
    entries[entry] = (real)is_box_size(channel_of_entry(entry, channels, run));
}

ALWAYS_INLINE storedv map_vector(storedv value, Coefficients copied) {
  const realv x = to_reals(value);
  const realv activated = ACTIVATE(realv, x);
  return from_reals(copied.first > (realv)(0.0f) ? x : activated);
}

kernel void yolo(const global DATA_TYPE* src, global DATA_TYPE* dst, long part_size,
                 const global real* restrict entries, uint channels, uint channels_inverse, uint run,
                 uint run_inverse) {
  const ChannelTable table = {entries, channels, channels_inverse, run, run_inverse};
  map_by_channel(src, dst, part_size, table, /*needs_aligned_entries=*/false);
}
