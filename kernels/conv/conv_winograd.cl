// The first two steps of a Winograd convolution of 3x3 filters in NHWC; winograd_output.cl is the third.
// `points` and `products` are [sample][point][tile][channel], and `filters` is [point][channel][out_channel].
// `depth` and `pitch` are the input and the output channels, rounded up to whole vectors.
#include "../internal/gemm_tile_cl.h"
#include "winograd.h"

#define FOR_EACH_POINT(index) _Pragma("unroll") for (int index = 0; index < SIDE; ++index)

kernel void winograd_filters(const global float* weights, global float* filters, int channels,
                             int out_channels) {
  const int out_channel = get_global_id(0);
  const int channel = get_global_id(1);
  const bool exists = out_channel < out_channels && channel < channels;
  float taps[9];
  for (int tap = 0; tap < 9; ++tap)
    taps[tap] = exists ? weights[(out_channel * 9 + tap) * channels + channel] : 0;
  for (int point = 0; point < SIDE * SIDE; ++point) {
    filters[(point * get_global_size(1) + channel) * get_global_size(0) + out_channel] =
        transform_filter(taps, point);
  }
}

// A work-item transforms one tile of VEC_SIZE channels.
kernel void winograd_input(const global float* restrict src, global float* restrict points, int samples,
                           int height, int width, int channels, int depth, int pad_top, int pad_left,
                           int tiles_x, int tiles) {
  const int item = get_global_id(0);
  const int channel = item % (depth / VEC_SIZE) * VEC_SIZE;
  const int tile = item / (depth / VEC_SIZE) % tiles;
  const int sample = item / (depth / VEC_SIZE) / tiles;
  if (sample >= samples) return;
  const int top = tile / tiles_x * TILE_W - pad_top;
  const int left = tile % tiles_x * TILE_W - pad_left;

  realv across[SIDE][SIDE];
  FOR_EACH_POINT(row) {
    realv line[SIDE];
    FOR_EACH_POINT(column) {
      const int y = top + row;
      const int x = left + column;
      line[column] = (realv)(0.0f);
      if (y >= 0 && y < height && x >= 0 && x < width)
        line[column] =
            load_reals(src + ((sample * height + y) * width + x) * channels + channel, channels - channel);
    }
    transform_inputs(line, across[row]);
  }
  global float* first = points + (sample * SIDE * SIDE * tiles + tile) * depth + channel;
  FOR_EACH_POINT(column) {
    realv line[SIDE];
    realv down[SIDE];
    FOR_EACH_POINT(row) line[row] = across[row][column];
    transform_inputs(line, down);
    FOR_EACH_POINT(row) store_aligned(first + (row * SIDE + column) * tiles * depth, down[row]);
  }
}

// Each point of each sample is a matrix product, of which a work-item makes TILE_ROWS tiles by VEC_SIZE
// channels.
kernel void winograd_products(const global float* restrict points, const global float* restrict filters,
                              global float* restrict products, int tiles, int depth, int out_channels,
                              int pitch) {
  const int out_channel = get_global_id(0) * VEC_SIZE;
  const int first_tile = get_global_id(1) * TILE_ROWS;
  const int matrix = get_global_id(2);
  if (out_channel >= out_channels || first_tile >= tiles) return;
  // Rows past the end repeat the last tile, and are not stored.
  SourceRows rows = {.length = depth, .step = 1, .in_quads = true};
  FOR_EACH_ROW(row) rows.starts[row] = points + (matrix * tiles + min(first_tile + row, tiles - 1)) * depth;
  Tile sums = empty_tile();
  const ZeroPoints none = {0, 0};
  add_rows(&sums, &rows, filters + matrix % (SIDE * SIDE) * depth * pitch + out_channel, pitch, none, 0, 1);
  global float* first = products + (matrix * tiles + first_tile) * out_channels + out_channel;
  FOR_EACH_ROW(row) {
    if (first_tile + row < tiles)
      store_stored(first + row * out_channels, sums.totals[row], out_channels - out_channel);
  }
}
