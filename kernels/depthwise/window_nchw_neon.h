// Computes pieces of a row of an NCHW output, for any geometry. The lanes are columns.
//
// At a row's ends, a load runs on into the neighbouring row and a mask clears those lanes. Only at the
// ends of the tensor, and at strides above 2, are the lanes gathered one by one.
#pragma once

#include "arithmetic_neon.h"
#include "taps_neon.h"

constexpr int kRegistersPerPiece = VEC_SIZE / kTermLanes;

// Reads kTermLanes * stride elements. The stride is 1 or 2.
NEON_INLINE Stored load_columns(const DATA_TYPE* address, int64_t stride) {
  if (stride == 1) return load_stored(address);
  const Stored low = load_vector(address);
  const Stored high = kTermLanes == kLanes<DATA_TYPE> ? load_vector(address + kTermLanes) : low;
  if constexpr (sizeof(DATA_TYPE) == 4)
    return bits_as<Stored>(vuzp1q_u32(bits_as<uint32x4_t>(low), bits_as<uint32x4_t>(high)));
  if constexpr (sizeof(DATA_TYPE) == 2)
    return bits_as<Stored>(vuzp1q_u16(bits_as<uint16x8_t>(low), bits_as<uint16x8_t>(high)));
  return bits_as<Stored>(vuzp1q_u8(bits_as<uint8x16_t>(low), bits_as<uint8x16_t>(high)));
}

// In register `index` of a piece that starts at `left`, this marks the lanes whose column lies in the row.
NEON_INLINE uint32x4_t column_mask(const Layer& layer, int64_t left, int index, int64_t stride) {
  const auto within = [&](uint32x4_t lanes) {
    const uint32x4_t offsets =
        (lanes + static_cast<uint32_t>(index * kTermLanes)) * static_cast<uint32_t>(stride);
    return vcltq_u32(vdupq_n_u32(left) + offsets, vdupq_n_u32(layer.src_w));
  };
  const uint32x4_t low = within(uint32x4_t{0, 1, 2, 3});
  if (kTermLanes == 4) return low;
  return vreinterpretq_u32_u16(
      vuzp1q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(within(uint32x4_t{4, 5, 6, 7}))));
}

NEON_INLINE Terms masked(Terms terms, uint32x4_t mask) {
  return bits_as<Terms>(vandq_u32(bits_as<uint32x4_t>(terms), mask));
}

NEON_INLINE Stored gather_columns(const Layer& layer, const DATA_TYPE* line, int64_t first) {
  DATA_TYPE lanes[kTermLanes];
  for (int64_t lane = 0; lane < kTermLanes; ++lane) {
    const int64_t column = first + lane * layer.stride_w;
    lanes[lane] = is_within(column, layer.src_w) ? line[column] : static_cast<DATA_TYPE>(PADDING_OF(layer));
  }
  return load_stored(lanes);
}

// This is one channel of one sample.
struct Plane {
  // This is the offset of its first input, in elements.
  int64_t src_offset;
  const DATA_TYPE* weights;
  DATA_TYPE* dst;
  Channels channels;

  NEON_INLINE Plane(const Layer& layer, int64_t index, int64_t multiplier)
      : src_offset(index / multiplier * layer.src_h * layer.src_w),
        weights(layer.weights + index % layer.dst_c * layer.kernel_h * layer.kernel_w),
        dst(layer.dst + index * layer.dst_h * layer.dst_w),
        channels(splat_channel(layer, index % layer.dst_c)) {}
};

// Finds where along `rows` rows of the output, from y on, whole loads are safe.
class Reach {
 public:
  NEON_INLINE Reach(const Layer& layer, const Plane& plane, int64_t y, int64_t rows) {
    const int64_t top = y * layer.stride_h - layer.pad_top;
    const int64_t bottom = top + (rows - 1) * layer.stride_h + (layer.kernel_h - 1) * layer.dilation_h;
    const int64_t origin = plane.src_offset - layer.pad_left;
    const int64_t loaded_columns = VEC_SIZE * layer.stride_w + (layer.kernel_w - 1) * layer.dilation_w;
    least_ = -(origin + (top > 0 ? top : 0) * layer.src_w);
    most_ = layer.batch * layer.src_c * layer.src_h * layer.src_w - loaded_columns -
            (origin + (bottom < layer.src_h ? bottom : layer.src_h - 1) * layer.src_w);
  }

  // The piece starts at this column of the padded input.
  NEON_INLINE bool stays_in_tensor(int64_t column) const { return column >= least_ && column <= most_; }

 private:
  int64_t least_;
  int64_t most_;
};

NEON_INLINE void store_piece(const Layer& layer, const Plane& plane, int64_t y, int64_t x,
                             const Sums (&sums)[kRegistersPerPiece]) {
#pragma GCC unroll 16
  for (int index = 0; index < kRegistersPerPiece; ++index) {
    const int64_t column = x + index * kTermLanes;
    if (index > 0 && column >= layer.dst_w) break;
    store_sums(layer, plane.channels, plane.dst + y * layer.dst_w + column, sums[index],
               layer.dst_w - column);
  }
}

// This takes the place of a stride of 1 or 2 in a piece whose inputs are gathered.
constexpr int64_t kGathered = 0;

// Computes up to VEC_SIZE outputs from column x on.
template <int64_t kStride>
NEON_INLINE void convolve_piece(const Layer& layer, const Plane& plane, int64_t y, int64_t x) {
  const int64_t top = y * layer.stride_h - layer.pad_top;
  const TapRange rows(top, layer.kernel_h, layer.dilation_h, layer.src_h);
  Sums sums[kRegistersPerPiece];
#pragma GCC unroll 16
  for (Sums& sum : sums) sum = plane.channels.bias;
  for (int64_t tap_x = 0; tap_x < layer.kernel_w; ++tap_x) {
    const int64_t left = x * layer.stride_w - layer.pad_left + tap_x * layer.dilation_w;
    uint32x4_t masks[kRegistersPerPiece];
#pragma GCC unroll 16
    for (int index = 0; index < kRegistersPerPiece; ++index)
      masks[index] = column_mask(layer, left, index, kStride);
    for (int64_t tap_y = rows.begin; tap_y < rows.end; ++tap_y) {
      const Terms weight = weight_terms(layer, splat_stored(plane.weights[tap_y * layer.kernel_w + tap_x]));
      const DATA_TYPE* line = layer.src + plane.src_offset + (top + tap_y * layer.dilation_h) * layer.src_w;
#pragma GCC unroll 16
      for (int index = 0; index < kRegistersPerPiece; ++index) {
        const Terms inputs =
            kStride == kGathered
                ? input_terms(layer, gather_columns(layer, line, left + index * kTermLanes * layer.stride_w))
                : masked(
                      input_terms(layer, load_columns(line + left + index * kTermLanes * kStride, kStride)),
                      masks[index]);
        sums[index] = add_products(sums[index], inputs, weight);
      }
    }
  }
  store_piece(layer, plane, y, x, sums);
}

NEON_INLINE void convolve_nchw_row(const Layer& layer, const Plane& plane, int64_t y) {
  const Reach reach(layer, plane, y, 1);
  for (int64_t x = 0; x < layer.dst_w; x += VEC_SIZE) {
    if (layer.stride_w > 2 || !reach.stays_in_tensor(x * layer.stride_w)) {
      convolve_piece<kGathered>(layer, plane, y, x);
    } else if (layer.stride_w == 1) {
      convolve_piece<1>(layer, plane, y, x);
    } else {
      convolve_piece<2>(layer, plane, y, x);
    }
  }
}
