// Computes the Winograd output transform for floats. A work-item makes one tile of VEC_SIZE channels.
// bias may be null.
#include "activation_cl.h"
#include "tile_cl.h"

// Neighbouring work-items cover a block of BLOCK_VECTORS vectors of channels by BLOCK_TILES tiles. In NCHW,
// src is contiguous along the channels and dst along the tiles, so a block needs some of each.
#define BLOCK_ITEMS (BLOCK_VECTORS * BLOCK_TILES)

#if CHANNELS_LAST

static inline void store_row(global DATA_TYPE* first, long channels, const storedv* row, int columns,
                             int count) {
#pragma unroll
  for (int column = 0; column < TILE_W; ++column) {
    if (column < columns) store_stored(first + column * channels, row[column], count);
  }
}

#else

static inline void store_in_plane(global STORED_TYPE* first, const STORED_TYPE* elements, int columns) {
#if TILE_W > 1
  if (columns >= TILE_W && (size_t)first % (TILE_W * STORED_BYTES) == 0) {
    *(global JOIN(STORED_TYPE, TILE_W)*)first = EXPANDED(VLOAD_NAME, TILE_W)(0, elements);
    return;
  }
#endif
#pragma unroll
  for (int column = 0; column < TILE_W; ++column) {
    if (column == 0 || column < columns) first[column] = elements[column];
  }
}

static inline void store_row(global DATA_TYPE* first, long plane, const storedv* row, int columns,
                             int count) {
  STORED_TYPE lanes[TILE_W][VEC_SIZE];
#pragma unroll
  for (int column = 0; column < TILE_W; ++column) VSTORE(row[column], lanes[column]);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    STORED_TYPE elements[TILE_W];
#pragma unroll
    for (int column = 0; column < TILE_W; ++column) elements[column] = lanes[column][lane];
    if (lane < count) store_in_plane((global STORED_TYPE*)first + lane * plane, elements, columns);
  }
}

#endif

kernel void winograd_output(const global DATA_TYPE* restrict src, const global DATA_TYPE* restrict bias,
                            global DATA_TYPE* restrict dst, uint samples, int height, int width,
                            int channels) {
  const uint tiles_x = ((uint)width + TILE_W - 1) / TILE_W;
  const uint tiles = ((uint)height + TILE_H - 1) / TILE_H * tiles_x;
  const uint channel_blocks = ((uint)channels + BLOCK_VECTORS * VEC_SIZE - 1) / (BLOCK_VECTORS * VEC_SIZE);
  const uint item = get_global_id(0);
  const uint block = item / BLOCK_ITEMS;
  const int channel = (block % channel_blocks * BLOCK_VECTORS + item % BLOCK_VECTORS) * VEC_SIZE;
  const uint tile_of_batch = block / channel_blocks * BLOCK_TILES + item % BLOCK_ITEMS / BLOCK_VECTORS;
  const long sample = tile_of_batch / tiles;
  if (sample >= samples || channel >= channels) return;
  const uint tile_of_sample = tile_of_batch % tiles;
  const int top = tile_of_sample / tiles_x * TILE_H;
  const int left = tile_of_sample % tiles_x * TILE_W;
  const int count = channels - channel;

  realv tile[TILE_H * TILE_W];
  compute_tile(src + (sample * TILE_POINTS * tiles + tile_of_sample) * channels + channel,
               (long)tiles * channels, count, bias ? load_reals(bias + channel, count) : (realv)(0.0f), tile);

#if CHANNELS_LAST
  global DATA_TYPE* first = dst + ((sample * height + top) * width + left) * channels + channel;
  const long row_stride = (long)width * channels;
  const long store_stride = channels;
#else
  global DATA_TYPE* first = dst + ((sample * channels + channel) * height + top) * width + left;
  const long row_stride = width;
  const long store_stride = (long)height * width;
#endif
  // The rows move up through the first, so that the activation and the stores are compiled for one row only.
#pragma unroll 1
  for (int rows = min(height - top, TILE_H); rows > 0; --rows) {
    storedv row[TILE_W];
#pragma unroll
    for (int column = 0; column < TILE_W; ++column) {
      const realv x = tile[column];
      row[column] = from_reals(ACTIVATE(realv, x));
    }
    store_row(first, store_stride, row, width - left, count);
    first += row_stride;
#pragma unroll
    for (int output = TILE_W; output < TILE_H * TILE_W; ++output) tile[output - TILE_W] = tile[output];
  }
}
