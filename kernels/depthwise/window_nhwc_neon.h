// Computes rows of an NHWC output, for any geometry. The lanes are channels.
#pragma once

#include "arithmetic_neon.h"
#include "taps_neon.h"

// Computes output channels that are whole registers of the same input channels.
template <int kCount>
struct SameChannels {
  static constexpr int kRegisters = kCount;
  static constexpr int64_t count = kCount * kTermLanes;
  int64_t first;

  NEON_INLINE Stored inputs(const DATA_TYPE* pixel, int64_t offset) const {
    return load_stored(pixel + first + offset);
  }
};

// Computes up to a register of output channels, in which each input channel is repeated `multiplier` times.
class RepeatedChannels {
 public:
  static constexpr int kRegisters = 1;
  int64_t first;
  int64_t count;

  NEON_INLINE RepeatedChannels(const Layer& layer, int64_t channel, int64_t multiplier)
      : first(channel),
        count(layer.dst_c - channel),
        source_(channel / multiplier),
        sources_(layer.src_c - source_) {
    constexpr int64_t kBytes = sizeof(DATA_TYPE);
    for (int64_t byte = 0; byte < kTermLanes * kBytes; ++byte) {
      table_[byte] =
          static_cast<uint8_t>(((channel + byte / kBytes) / multiplier - source_) * kBytes + byte % kBytes);
    }
  }

  NEON_INLINE Stored inputs(const DATA_TYPE* pixel, int64_t /*offset*/) const {
    return bits_as<Stored>(vqtbl1q_u8(bits_as<uint8x16_t>(load_stored(pixel + source_, sources_)), table_));
  }

 private:
  int64_t source_;
  int64_t sources_;
  uint8x16_t table_{};
};

template <typename Block>
NEON_INLINE void convolve_block(const Layer& layer, const Block& block, int64_t sample, int64_t y) {
  Channels channels[Block::kRegisters];
#pragma GCC unroll 16
  for (int index = 0; index < Block::kRegisters; ++index) {
    channels[index] = load_channels(layer, block.first + index * kTermLanes, block.count);
  }
  const int64_t top = y * layer.stride_h - layer.pad_top;
  const TapRange rows(top, layer.kernel_h, layer.dilation_h, layer.src_h);
  DATA_TYPE* outputs = layer.dst + (sample * layer.dst_h + y) * layer.dst_w * layer.dst_c + block.first;
  for (int64_t x = 0; x < layer.dst_w; ++x, outputs += layer.dst_c) {
    const int64_t left = x * layer.stride_w - layer.pad_left;
    const TapRange columns(left, layer.kernel_w, layer.dilation_w, layer.src_w);
    Sums sums[Block::kRegisters];
#pragma GCC unroll 16
    for (int index = 0; index < Block::kRegisters; ++index) sums[index] = channels[index].bias;
    for (int64_t tap_y = rows.begin; tap_y < rows.end; ++tap_y) {
      const int64_t row = sample * layer.src_h + top + tap_y * layer.dilation_h;
      for (int64_t tap_x = columns.begin; tap_x < columns.end; ++tap_x) {
        const DATA_TYPE* pixel =
            layer.src + (row * layer.src_w + left + tap_x * layer.dilation_w) * layer.src_c;
        const DATA_TYPE* weights =
            layer.weights + (tap_y * layer.kernel_w + tap_x) * layer.dst_c + block.first;
#pragma GCC unroll 16
        for (int index = 0; index < Block::kRegisters; ++index) {
          sums[index] =
              add_products(sums[index], input_terms(layer, block.inputs(pixel, index * kTermLanes)),
                           weight_terms(layer, load_stored(weights + index * kTermLanes, block.count)));
        }
      }
    }
#pragma GCC unroll 16
    for (int index = 0; index < Block::kRegisters; ++index) {
      store_sums(layer, channels[index], outputs + index * kTermLanes, sums[index], block.count);
    }
  }
}

NEON_INLINE void convolve_nhwc_row(const Layer& layer, int64_t multiplier, int64_t sample, int64_t y) {
  int64_t channel = 0;
  for (; multiplier == 1 && channel + VEC_SIZE <= layer.dst_c; channel += VEC_SIZE) {
    convolve_block(layer, SameChannels<VEC_SIZE / kTermLanes>{channel}, sample, y);
  }
  for (; channel < layer.dst_c; channel += kTermLanes) {
    convolve_block(layer, RepeatedChannels(layer, channel, multiplier), sample, y);
  }
}
