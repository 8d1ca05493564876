// The first two steps of a Winograd convolution of 3x3 filters in NHWC; winograd_output.cpp is the third.
// `points` and `products` are [sample][point][tile][channel], and `filters` is
// [point][panel][channel][VEC_SIZE]. `depth` is the input channels, rounded up to whole registers.
#include "../internal/gemm_tile_neon.h"
#include "../internal/reals_neon.h"
#include "winograd.h"

namespace {

constexpr int64_t kSide = SIDE;
constexpr int64_t kPoints = kSide * kSide;

// load(row, column) gives a register of the tile's inputs.
template <typename Load>
NEON_INLINE void transform_tile(const Load& load, float* first, int64_t point_stride) {
  realv across[kSide][kSide];
  UNROLLED for (int64_t row = 0; row < kSide; ++row) {
    realv line[kSide];
    UNROLLED for (int64_t column = 0; column < kSide; ++column) line[column] = load(row, column);
    transform_inputs(line, across[row]);
  }
  UNROLLED for (int64_t column = 0; column < kSide; ++column) {
    realv line[kSide];
    realv down[kSide];
    UNROLLED for (int64_t row = 0; row < kSide; ++row) line[row] = across[row][column];
    transform_inputs(line, down);
    UNROLLED for (int64_t row = 0; row < kSide; ++row) {
      store_vector(first + (row * kSide + column) * point_stride, down[row]);
    }
  }
}

}  // namespace

extern "C" void winograd_filters(const float* weights, float* filters, int64_t channels, int64_t depth,
                                 int64_t out_channels, int64_t pitch) {
  for (int64_t out_channel = 0; out_channel < pitch; ++out_channel) {
    for (int64_t channel = 0; channel < depth; ++channel) {
      float taps[9] = {};
      for (int64_t tap = 0; tap < 9 && out_channel < out_channels && channel < channels; ++tap)
        taps[tap] = weights[(out_channel * 9 + tap) * channels + channel];
      float* first = filters + (out_channel / VEC_SIZE * depth + channel) * VEC_SIZE + out_channel % VEC_SIZE;
      for (int point = 0; point < kPoints; ++point)
        first[point * pitch * depth] = transform_filter(taps, point);
    }
  }
}

// A thread's share is a range of the tiles in the whole batch.
extern "C" [[gnu::flatten]] void winograd_input(const float* src, float* points, int64_t height,
                                                int64_t width, int64_t channels, int64_t depth,
                                                int64_t pad_top, int64_t pad_left, int64_t tiles_x,
                                                int64_t tiles, int64_t begin, int64_t end) {
  for (int64_t item = begin; item < end; ++item) {
    const int64_t sample = item / tiles;
    const int64_t tile = item % tiles;
    const int64_t top = tile / tiles_x * TILE_W - pad_top;
    const int64_t left = tile % tiles_x * TILE_W - pad_left;
    const int64_t corner = ((sample * height + top) * width + left) * channels;
    const bool is_inside = top >= 0 && top + kSide <= height && left >= 0 && left + kSide <= width;
    float* const first = points + (sample * kPoints * tiles + tile) * depth;
    int64_t channel = 0;
    const auto address = [&](int64_t row, int64_t column) {
      return src + (corner + (row * width + column) * channels + channel);
    };
    for (; is_inside && channel + kLanes<float> <= channels; channel += kLanes<float>) {
      transform_tile([&](int64_t row, int64_t column) { return load_vector(address(row, column)); },
                     first + channel, tiles * depth);
    }
    // At an edge or in the tail, the inputs that exist are copied among zeros.
    realv inputs[kSide][kSide];
    for (int64_t point = 0; channel < channels && point < kPoints; ++point)
      inputs[point / kSide][point % kSide] = realv{};
    for (; channel < channels; channel += kLanes<float>) {
      for (int64_t row = top < 0 ? -top : 0; row < least(kSide, height - top); ++row) {
        for (int64_t column = left < 0 ? -left : 0; column < least(kSide, width - left); ++column)
          inputs[row][column] = load_vector(address(row, column), channels - channel);
      }
      transform_tile([&](int64_t row, int64_t column) { return inputs[row][column]; }, first + channel,
                     tiles * depth);
    }
  }
}

// Each point of each sample is a matrix product, and a thread's share is a range of them.
extern "C" [[gnu::flatten]] void winograd_products(const float* points, const float* filters, float* products,
                                                   int64_t tiles, int64_t depth, int64_t out_channels,
                                                   int64_t pitch, int64_t begin, int64_t end) {
  for (int64_t matrix = begin; matrix < end; ++matrix) {
    for (int64_t out_channel = 0; out_channel < out_channels; out_channel += VEC_SIZE) {
      const Panel<float> panel{filters + (matrix % kPoints * pitch + out_channel) * depth, depth,
                               out_channels - out_channel, 0};
      const Rows rows{points + matrix * tiles * depth, depth, tiles};
      float* const first = products + matrix * tiles * out_channels + out_channel;
      for_each_tile(tiles, panel.columns, [&]<typename Size>(Size, int64_t tile) {
        Totals totals[Size::kRows][Size::kCount] = {};
        add_panel(totals, rows.part(tile, Size::kRows), panel);
        store_rows(totals, Size::kRows, panel.columns, first + tile * out_channels, out_channels,
                   [](float* address, const auto& row) {
                     UNROLLED for (int index = 0; index < Size::kCount; ++index)
                         store_vector(address + kTotalLanes * index, row[index]);
                   });
      });
    }
  }
}
