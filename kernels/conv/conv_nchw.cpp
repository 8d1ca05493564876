// Convolves NCHW as a matrix product: a row of weights for each output channel, times a staged panel of
// VEC_SIZE pixels' windows. Lanes run along the pixels, as they do in memory.
#include "../internal/gemm_tile_neon.h"
#include "conv_shape.h"

namespace {

// Stages one register of pixels, for every channel of one tap. A negative index stands for a real zero.
NEON_INLINE void stage_tap(Term* lines, const DATA_TYPE* src, int zero_point, const ConvShape& shape,
                           const int (&indices)[kTermLanes]) {
  const int64_t step = channel_step(shape, false);
  bool consecutive = indices[0] >= 0;
  UNROLLED for (int lane = 1; lane < kTermLanes; ++lane) consecutive &= indices[lane] == indices[0] + lane;
  if (consecutive) {
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      store_vector(lines + channel * VEC_SIZE, load_terms(src + indices[0] + channel * step, zero_point));
    }
    return;
  }
  // Lanes in the padding read the plane's first element, and are then cleared.
  decltype(Terms{} == Terms{}) inside{};
  UNROLLED for (int lane = 0; lane < kTermLanes; ++lane) inside[lane] = indices[lane] < 0 ? 0 : -1;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    Register<DATA_TYPE> elements{};
    UNROLLED for (int lane = 0; lane < kTermLanes; ++lane) {
      elements[lane] = src[channel * step + (indices[lane] < 0 ? 0 : indices[lane])];
    }
    store_vector(lines + channel * VEC_SIZE,
                 bits_as<decltype(inside)>(to_terms(elements, zero_point)) & inside);
  }
}

// Columns from `count` on repeat the last pixel, and are not stored.
NEON_INLINE void stage_panel(Term* lines, const DATA_TYPE* src, int zero_point, const ConvShape& shape,
                             int64_t first_pixel, int64_t count) {
  for (int64_t column = 0; column < VEC_SIZE; column += kTermLanes) {
    Window windows[kTermLanes];
    for (int lane = 0; lane < kTermLanes; ++lane) {
      windows[lane] = window_of(shape, static_cast<int>(first_pixel + least(column + lane, count - 1)));
    }
    Term* tap_lines = lines + column;
    for (int tap_row = 0; tap_row < shape.kernel_h; ++tap_row) {
      for (int tap_column = 0; tap_column < shape.kernel_w; ++tap_column) {
        int indices[kTermLanes];
        for (int lane = 0; lane < kTermLanes; ++lane) {
          indices[lane] = tap_index(shape, windows[lane], tap_row, tap_column, false);
        }
        stage_tap(tap_lines, src, zero_point, shape, indices);
        tap_lines += int64_t{shape.channels} * VEC_SIZE;
      }
    }
  }
}

}  // namespace

extern "C" void prepare_conv_nchw(Term* packed, PACK_PARAMETERS) {
  pack_weights(packed, 1, false, PACK_ARGUMENTS);
}

// Each sample's pixels start a new panel.
extern "C" [[gnu::flatten]] void conv_nchw(const DATA_TYPE* src, const Term* packed, int src_zero_point,
                                           OUTPUT_PARAMETERS, Term* stages, int64_t thread,
                                           int64_t first_panel, int64_t end_panel, SHAPE_PARAMETERS,
                                           CHANNEL_PARAMETERS GENERAL_PARAMETERS(const Bias*)) {
  const ConvShape shape = in_groups(GIVEN_SHAPE(false), IF_GENERAL(groups, 1));
  const Output output{OUTPUT_ARGUMENTS, IF_GENERAL(residual, nullptr), IF_GENERAL(slopes != nullptr, false)};
  const ChannelTensors tensors{CHANNEL_ARGUMENTS, IF_GENERAL(slopes, nullptr)};
  const int64_t plane = int64_t{dst_h} * dst_w;
  const int64_t panels_per_sample = (plane + VEC_SIZE - 1) / VEC_SIZE;
  const int64_t length = int64_t{kernel_h} * kernel_w * channels;
  const int64_t depth = padded_depth(length);
  Term* const stage = stages + thread * depth * VEC_SIZE;
  // The padding of the sums meets weights of 0, but must not be NaN.
  for (int64_t term = length * VEC_SIZE; term < depth * VEC_SIZE; term += kTermLanes)
    store_vector(stage + term, Terms{});

  const int64_t outputs = out_channels / shape.groups;
  for (int64_t turn = first_panel * shape.groups; turn < end_panel * shape.groups; ++turn) {
    const int64_t group = turn % shape.groups;
    const int64_t sample = turn / shape.groups / panels_per_sample;
    const int64_t pixel = turn / shape.groups % panels_per_sample * VEC_SIZE;
    const Panel<Term> panel{stage, depth, plane - pixel, 0};
    stage_panel(stage, src + group * channels * channel_step(shape, false), src_zero_point, shape,
                sample * plane + pixel, panel.columns);
    const int64_t end = (group + 1) * outputs;
    for (int64_t channel = group * outputs; channel < end; channel += TILE_ROWS) {
      ChannelLanes lanes[TILE_ROWS];
      UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
        lanes[row] = gather_channels(tensors, channel + row, 0, end - 1);
      }
      const auto channels_at = [&](int64_t row, int64_t /*index*/) -> const ChannelLanes& {
        return lanes[row];
      };
      multiply_tile<TILE_ROWS, kTotalsPerRow, true>(
          {packed + channel * depth, depth, end - channel}, panel, channels_at, output,
          dst + (sample * out_channels + channel) * plane + pixel, plane);
    }
  }
}
