// Convolves 3x3 in NCHW. Each row of a patch is read once, for TILE_H rows of VEC_SIZE outputs. Threads share
// the planes.
#include "window_nchw_neon.h"

constexpr int kPatchRows = PATCH_EXTENT(TILE_H);

using TileSums = Sums[TILE_H][kRegistersPerPiece];

// `corner` is the offset of the patch's top left element, which may lie outside the plane.
template <bool kMasksColumns>
NEON_INLINE void add_patch(const Layer& layer, const Terms (&taps)[9], int64_t corner, int64_t top,
                           int64_t left, TileSums& sums) {
  uint32x4_t masks[kRegistersPerPiece * 3];
#pragma GCC unroll 16
  for (int load = 0; kMasksColumns && load < kRegistersPerPiece * 3; ++load) {
    masks[load] = column_mask(layer, left + load % 3, load / 3, STRIDE);
  }
  const DATA_TYPE* line = layer.src + corner;
#pragma GCC unroll 32
  for (int row = 0; row < kPatchRows; ++row, line += layer.src_w) {
    if (!is_within(top + row, layer.src_h)) continue;
#pragma GCC unroll 16
    for (int load = 0; load < kRegistersPerPiece * 3; ++load) {
      const int index = load / 3;
      const int tap_x = load % 3;
      Terms inputs = input_terms(layer, load_columns(line + index * kTermLanes * STRIDE + tap_x, STRIDE));
      if constexpr (kMasksColumns) inputs = masked(inputs, masks[load]);
#pragma GCC unroll 16
      for (int y = 0; y < TILE_H; ++y) {
        const int tap_y = row - y * STRIDE;
        if (is_within(tap_y, 3))
          sums[y][index] = add_products(sums[y][index], inputs, taps[tap_y * 3 + tap_x]);
      }
    }
  }
}

// This is out of line, since only the tiles at the two ends of the tensor come here.
[[gnu::noinline]] static void convolve_rows_singly(const Layer& layer, int64_t plane_index, int64_t first_y,
                                                   int64_t x) {
  const Plane plane(layer, plane_index, 1);
  for (int64_t y = first_y; y < first_y + TILE_H && y < layer.dst_h; ++y)
    convolve_piece<kGathered>(layer, plane, y, x);
}

NEON_INLINE void store_tile(const Layer& layer, const Plane& plane, int64_t y, int64_t x,
                            const TileSums& sums) {
  if (y + TILE_H <= layer.dst_h && x + VEC_SIZE <= layer.dst_w) {
    DATA_TYPE* outputs = plane.dst + y * layer.dst_w + x;
#pragma GCC unroll 16
    for (int row = 0; row < TILE_H; ++row, outputs += layer.dst_w) {
#pragma GCC unroll 16
      for (int index = 0; index < kRegistersPerPiece; ++index)
        store_sums(layer, plane.channels, outputs + index * kTermLanes, sums[row][index]);
    }
    return;
  }
#pragma GCC unroll 16
  for (int row = 0; row < TILE_H; ++row) {
    if (y + row < layer.dst_h) store_piece(layer, plane, y + row, x, sums[row]);
  }
}

NEON_INLINE void convolve_tile(const Layer& layer, const Plane& plane, const Terms (&taps)[9], int64_t y,
                               int64_t x) {
  const int64_t top = y * STRIDE - layer.pad_top;
  const int64_t left = x * STRIDE - layer.pad_left;
  const int64_t corner = plane.src_offset + top * layer.src_w + left;
  TileSums sums;
#pragma GCC unroll 64
  for (int index = 0; index < TILE_H * kRegistersPerPiece; ++index)
    sums[index % TILE_H][index / TILE_H] = plane.channels.bias;
  if (left >= 0 && left + PATCH_EXTENT(VEC_SIZE) <= layer.src_w) {
    add_patch<false>(layer, taps, corner, top, left, sums);
  } else {
    add_patch<true>(layer, taps, corner, top, left, sums);
  }
  store_tile(layer, plane, y, x, sums);
}

extern "C" void depthwise_3x3_nchw(LAYER_PARAMETERS, int64_t begin, int64_t end) {
  const Layer layer{LAYER_ARGUMENTS};
  for (int64_t index = begin; index < end; ++index) {
    const Plane plane(layer, index, 1);
    Terms taps[9];
#pragma GCC unroll 9
    for (int tap = 0; tap < 9; ++tap) taps[tap] = weight_terms(layer, splat_stored(plane.weights[tap]));
    for (int64_t y = 0; y < dst_h; y += TILE_H) {
      const Reach reach(layer, plane, y, TILE_H);
      for (int64_t x = 0; x < dst_w; x += VEC_SIZE) {
        if (reach.stays_in_tensor(x * STRIDE)) {
          convolve_tile(layer, plane, taps, y, x);
        } else {
          // This is a copy, so that `layer` can stay in registers.
          convolve_rows_singly(Layer(layer), index, y, x);
        }
      }
    }
  }
}
