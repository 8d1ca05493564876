// Pools VEC_SIZE channels of one window in each work-item. Neighbours take the next channels. With
// SHARES_WINDOW, the launch's second dimension splits each window, since large windows are too few to fill a
// GPU.
#include "activation_cl.h"
#include "pool_window.h"
#include "storage_cl.h"

static inline floatv pooled_with(floatv pooled, floatv value) {
  return AVERAGE ? pooled + value : fmax(pooled, value);
}

// `first` is the window's first element, and `line` the distance between its rows.
ALWAYS_INLINE floatv pool_taps(const global DATA_TYPE* first, PoolWindow window, int line, int c, int count,
                               bool is_aligned) {
  floatv pooled = AVERAGE ? 0.0f : -INFINITY;
  const uint slices = SHARES_WINDOW ? get_local_size(1) : 1;
  const uint slice = SHARES_WINDOW ? get_local_id(1) : 0;
  const uint columns = window.columns;
  const uint rows_of_step = slices / columns;
  uint row = slice / columns;
  uint column = slice % columns;
#pragma unroll 4
  for (int tap = slice; tap < window.rows * window.columns; tap += slices) {
    const global DATA_TYPE* address = first + (row * line + column * c);
    pooled = pooled_with(pooled, is_aligned ? to_floats(load_aligned(address)) : load_floats(address, count));
    column += slices - rows_of_step * columns;
    row += rows_of_step + (column >= columns);
    column -= column >= columns ? columns : 0;
  }
  return pooled;
}

kernel void pool(const global DATA_TYPE* src, global DATA_TYPE* dst, POOL_PARAMETERS, int pixels) {
  const uint vectors = (c + VEC_SIZE - 1) / VEC_SIZE;
  // Work-items past the end repeat the last one, since they must reach the barrier.
  const uint item = min((uint)get_global_id(0), pixels * vectors - 1);
  const int pixel = item / vectors;
  const int channel = (item - pixel * vectors) * VEC_SIZE;
  const int count = lanes_within(c - channel);
  const int line = pixel / out_w;
  const PoolWindow window = pool_window(line, pixel - line * out_w, POOL_ARGUMENTS);
  const global DATA_TYPE* first = src + (window.first + channel);
  floatv pooled = c % VEC_SIZE == 0 && is_word_aligned(src)
                      ? pool_taps(first, window, w * c, c, count, true)
                      : pool_taps(first, window, w * c, c, count, false);
#if SHARES_WINDOW
  local floatv slices[LOCAL_X];
  slices[get_local_id(1) * get_local_size(0) + get_local_id(0)] = pooled;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(1) > 0) return;
  for (uint slice = 1; slice < get_local_size(1); ++slice)
    pooled = pooled_with(pooled, slices[slice * get_local_size(0) + get_local_id(0)]);
#endif
  if (item < get_global_id(0)) return;
  if (AVERAGE && STORED_BYTES == 1) {
    pooled = round((pooled + sign(pooled) * PAST_A_TIE) * window.weight);
  } else if (AVERAGE) {
    pooled *= window.weight;
  }
  store_stored(dst + pixel * c + channel, from_floats(ACTIVATE(floatv, pooled)), count);
}
