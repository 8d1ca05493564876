// Pools VEC_SIZE channels of one window in each work-item. Neighbours take the next channels.
#include "activation_cl.h"
#include "pool_window.h"
#include "storage_cl.h"

kernel void pool(const global DATA_TYPE* src, global DATA_TYPE* dst, POOL_PARAMETERS, int pixels) {
  const uint vectors = (c + VEC_SIZE - 1) / VEC_SIZE;
  const uint item = get_global_id(0);
  const int pixel = item / vectors;
  if (pixel >= pixels) return;
  const int channel = (item - pixel * vectors) * VEC_SIZE;
  const int count = lanes_within(c - channel);
  const int line = pixel / out_w;
  const PoolWindow window = pool_window(line, pixel - line * out_w, POOL_ARGUMENTS);

  floatv pooled = AVERAGE ? 0.0f : -INFINITY;
  for (int row = 0; row < window.rows; ++row) {
    for (int column = 0; column < window.columns; ++column) {
      const floatv value = load_floats(src + (window.first + (row * w + column) * c + channel), count);
      pooled = AVERAGE ? pooled + value : fmax(pooled, value);
    }
  }
  if (AVERAGE && STORED_BYTES == 1) {
    pooled = round((pooled + sign(pooled) * PAST_A_TIE) * window.weight);
  } else if (AVERAGE) {
    pooled *= window.weight;
  }
  store_stored(dst + pixel * c + channel, from_floats(ACTIVATE(floatv, pooled)), count);
}
