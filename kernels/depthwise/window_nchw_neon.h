// Pieces of a row of an NCHW output, for any geometry. The lanes are columns.
//
// At a row's ends, a load runs on into the neighbouring row and a mask clears those lanes. Only at the
// ends of the tensor, and at strides above 2, are the lanes gathered one by one.
#pragma once

#include "arithmetic_neon.h"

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

// Set in the lanes of Terms whose column lies in the row.
NEON_INLINE uint32x4_t column_mask(const Layer& layer, int64_t first, int64_t stride) {
  const auto within = [&](uint32x4_t lanes) {
    return vcltq_u32(vmlaq_n_u32(vdupq_n_u32(first), lanes, stride), vdupq_n_u32(layer.src_w));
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

NEON_INLINE bool lies_in_input(const Layer& layer, int64_t begin, int64_t end) {
  return begin >= 0 && end <= layer.batch * layer.src_c * layer.src_h * layer.src_w;
}

// One channel of one sample.
struct Plane {
  // Of its first input, in elements.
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

// Up to VEC_SIZE outputs from column x on.
NEON_INLINE void convolve_piece(const Layer& layer, const Plane& plane, int64_t y, int64_t x) {
  const int64_t stride = layer.stride_w;
  Sums sums[kRegistersPerPiece];
#pragma GCC unroll 16
  for (Sums& sum : sums) sum = plane.channels.bias;
  for (int64_t tap_x = 0; tap_x < layer.kernel_w; ++tap_x) {
    const int64_t left = x * stride - layer.pad_left + tap_x * layer.dilation_w;
    uint32x4_t masks[kRegistersPerPiece];
#pragma GCC unroll 16
    for (int index = 0; index < kRegistersPerPiece; ++index)
      masks[index] = column_mask(layer, left + index * kTermLanes * stride, stride);
    for (int64_t tap_y = 0; tap_y < layer.kernel_h; ++tap_y) {
      const int64_t row = y * layer.stride_h - layer.pad_top + tap_y * layer.dilation_h;
      if (!is_within(row, layer.src_h)) continue;
      const Terms weight = weight_terms(layer, splat_stored(plane.weights[tap_y * layer.kernel_w + tap_x]));
      const int64_t line = plane.src_offset + row * layer.src_w;
      const bool can_load = stride <= 2 && lies_in_input(layer, line + left, line + left + VEC_SIZE * stride);
#pragma GCC unroll 16
      for (int index = 0; index < kRegistersPerPiece; ++index) {
        const int64_t first = left + index * kTermLanes * stride;
        const Terms inputs =
            can_load
                ? masked(input_terms(layer, load_columns(layer.src + line + first, stride)), masks[index])
                : input_terms(layer, gather_columns(layer, layer.src + line, first));
        sums[index] = add_products(sums[index], inputs, weight);
      }
    }
  }
  store_piece(layer, plane, y, x, sums);
}
