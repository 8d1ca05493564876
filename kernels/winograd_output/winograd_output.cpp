// Computes the Winograd output transform for floats. bias may be null. A step makes one tile of VEC_SIZE
// channels, and a thread's share is a range of the rows of tiles in the whole batch.
#include "activation_neon.h"
#include "planes_neon.h"

static_assert(VEC_SIZE % kRealLanes == 0);

// These are in elements.
struct Strides {
  int64_t row;
  int64_t column;
  int64_t channel;

  NEON_INLINE int64_t offset(int64_t y, int64_t x, int64_t lane) const {
    return y * row + x * column + lane * channel;
  }
};

NEON_INLINE Strides strides_of(int64_t height, int64_t width, int64_t channels) {
  return CHANNELS_LAST ? Strides{width * channels, channels, 1} : Strides{width, 1, height * width};
}

// All tiles have these in common.
struct Geometry {
  int64_t point_stride;
  int64_t tile_stride;
  Strides dst;
};

// `rows` and `columns` reach to the edge of dst, so they may exceed the tile's.
struct Tile {
  const DATA_TYPE* src;
  const DATA_TYPE* bias;
  DATA_TYPE* dst;
  int64_t rows;
  int64_t columns;

  NEON_INLINE Tile from_channel(int64_t channel, const Geometry& geometry) const {
    return {src + channel, bias != nullptr ? bias + channel : nullptr,
            dst + channel * (CHANNELS_LAST ? 1 : geometry.dst.channel), rows, columns};
  }
  NEON_INLINE Tile next(const Geometry& geometry) const {
    return {src + geometry.tile_stride, bias, dst + TILE_W * geometry.dst.column, rows, columns - TILE_W};
  }
};

NEON_INLINE void store_row(DATA_TYPE* first, const Strides& strides, const realv* row, int64_t columns) {
#if CHANNELS_LAST
#pragma GCC unroll 4
  for (int64_t column = 0; column < TILE_W; ++column) {
    if (column > 0 && column >= columns) return;
    store_reals(first + column * strides.column, activate(row[column]));
  }
#else
  Stored stored[TILE_W];
#pragma GCC unroll 4
  for (int64_t column = 0; column < TILE_W; ++column) stored[column] = as_stored(activate(row[column]));
  store_in_planes(first, strides.channel, stored, columns);
#endif
}

// Computes the tiles from `first` to the end of its row, for `channels` channels, which fill whole registers.
// It is not inlined, so that the unrolled transform is compiled only once.
[[gnu::noinline]] static void make_tiles(Tile first, Geometry geometry, int64_t channels) {
  for (; first.columns > 0; first = first.next(geometry)) {
    Tile tile = first;
    for (int64_t channel = 0; channel < channels; channel += kRealLanes) {
      realv values[TILE_H * TILE_W];
      compute_tile(tile.src, geometry.point_stride, tile.bias != nullptr ? load_reals(tile.bias) : realv{},
                   values);
#pragma GCC unroll 4
      for (int64_t row = 0; row < TILE_H; ++row) {
        if (row > 0 && row >= tile.rows) break;
        store_row(opaque(tile.dst + row * geometry.dst.row), geometry.dst, values + row * TILE_W,
                  tile.columns);
      }
      tile = tile.from_channel(kRealLanes, geometry);
    }
  }
}

// Fewer channels than a register holds go through padded copies.
static void make_tail(const Tile& tile, const Geometry& geometry, int64_t channels) {
  Register<DATA_TYPE> points[TILE_POINTS];
  for (int64_t point = 0; point < TILE_POINTS; ++point) {
    points[point] = load_vector(tile.src + point * geometry.point_stride, channels);
  }
  DATA_TYPE values[kRealLanes * TILE_H * TILE_W];
  const Strides strides = strides_of(TILE_H, TILE_W, kRealLanes);
  const Register<DATA_TYPE> bias =
      tile.bias != nullptr ? load_vector(tile.bias, channels) : Register<DATA_TYPE>{};
  make_tiles({reinterpret_cast<const DATA_TYPE*>(points), reinterpret_cast<const DATA_TYPE*>(&bias), values,
              TILE_H, TILE_W},
             {kLanes<DATA_TYPE>, 0, strides}, kRealLanes);
  for (int64_t row = 0; row < TILE_H && row < tile.rows; ++row) {
    for (int64_t column = 0; column < TILE_W && column < tile.columns; ++column) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        tile.dst[geometry.dst.offset(row, column, channel)] = values[strides.offset(row, column, channel)];
      }
    }
  }
}

extern "C" void winograd_output(const DATA_TYPE* src, const DATA_TYPE* bias, DATA_TYPE* dst, int64_t height,
                                int64_t width, int64_t channels, int64_t begin, int64_t end) {
  const int64_t tiles_x = (width + TILE_W - 1) / TILE_W;
  const int64_t tiles_y = (height + TILE_H - 1) / TILE_H;
  const Geometry geometry{tiles_y * tiles_x * channels, channels, strides_of(height, width, channels)};
  const int64_t whole = channels - channels % kRealLanes;
  for (int64_t tile_row = begin; tile_row < end; ++tile_row) {
    const int64_t sample = tile_row / tiles_y;
    const int64_t tile_y = tile_row % tiles_y;
    const Tile first{src + sample * TILE_POINTS * geometry.point_stride + tile_y * tiles_x * channels, bias,
                     dst + sample * height * width * channels + tile_y * TILE_H * geometry.dst.row,
                     height - tile_y * TILE_H, width};
    for (int64_t channel = 0; channel < whole; channel += VEC_SIZE) {
      make_tiles(first.from_channel(channel, geometry), geometry,
                 whole - channel < VEC_SIZE ? whole - channel : VEC_SIZE);
    }
    if (whole == channels) continue;
    for (Tile tile = first.from_channel(whole, geometry); tile.columns > 0; tile = tile.next(geometry)) {
      make_tail(tile, geometry, channels - whole);
    }
  }
}
