// Convolves NHWC as a matrix product: a row for each pixel's window, times panels of packed weights.
// A 1x1 filter takes its rows straight from src.
#include "../internal/gemm_rows_neon.h"
#include "conv_shape.h"

namespace {

NEON_INLINE void stage_window(Term* row, const DATA_TYPE* src, int zero_point, const ConvShape& shape,
                              Window window) {
  // Taps that touch in memory move as one run, which matters where the channels are few.
  const bool touching = shape.groups == 1 && shape.dilation_w == 1 && window.left >= 0 &&
                        window.left + shape.kernel_w <= shape.src_w;
  const int run_taps = touching ? shape.kernel_w : 1;
  const int64_t run_length = int64_t{run_taps} * shape.channels;
  for (int tap_row = 0; tap_row < shape.kernel_h; ++tap_row) {
    for (int tap_column = 0; tap_column < shape.kernel_w; tap_column += run_taps, row += run_length) {
      const int index = tap_index(shape, window, tap_row, tap_column, true);
      if (index >= 0) {
        stage_terms(row, src + index, run_length, zero_point);
      } else {
        for (int64_t term = 0; term < run_length; term += kTermLanes) store_vector(row + term, Terms{});
      }
    }
  }
  // The padding of the sum meets weights of 0, but must not be NaN.
  store_vector(row, Terms{});
}

NEON_INLINE Rows window_rows(const DATA_TYPE* src, int zero_point, const ConvShape& shape, int64_t length,
                             int64_t first_pixel, int64_t count, Term* stage) {
  if (is_pointwise(shape) && shape.groups == 1)
    return dense_rows(src + first_pixel * length, length, count, zero_point, stage);
  const int64_t pitch = staged_pitch(length);
  for (int64_t row = 0; row < count; ++row) {
    stage_window(stage + row * pitch, src, zero_point, shape,
                 window_of(shape, static_cast<int>(first_pixel + row)));
  }
  return {stage, pitch, count};
}

constexpr int64_t packed_size(int64_t out_channels, int64_t length) {
  return (out_channels + VEC_SIZE - 1) / VEC_SIZE * VEC_SIZE * padded_depth(length);
}

}  // namespace

extern "C" void prepare_conv_nhwc(Term* packed, PACK_PARAMETERS) {
  pack_weights(packed, VEC_SIZE, true, PACK_ARGUMENTS);
}

// Each group has panels of its own.
extern "C" void prepare_conv_groups(Term* packed, PACK_PARAMETERS, int groups) {
  out_channels /= groups;
  for (int group = 0; group < groups; ++group) {
    prepare_conv_nhwc(packed, PACK_ARGUMENTS);
    packed += packed_size(out_channels, int64_t{taps} * channels);
    weights += int64_t{out_channels} * taps * channels;
  }
}

extern "C" [[gnu::flatten]] void conv_nhwc(const DATA_TYPE* src, const Term* packed, int src_zero_point,
                                           OUTPUT_PARAMETERS, SHAPE_PARAMETERS, Term* stages, int64_t thread,
                                           int64_t first_tile,
                                           int64_t end_tile GENERAL_PARAMETERS(const Bias*)) {
  const ConvShape shape = in_groups(GIVEN_SHAPE(true), IF_GENERAL(groups, 1));
  const Output output{OUTPUT_ARGUMENTS, IF_GENERAL(residual, nullptr), IF_GENERAL(slopes, nullptr)};
  const int64_t length = int64_t{kernel_h} * kernel_w * channels;
  const int64_t depth = padded_depth(length);
  const int64_t outputs = out_channels / shape.groups;
  Term* const stage = stages + thread * kBlockRows * staged_pitch(length);
  const int64_t end = least(end_tile * TILE_ROWS, output_pixels(shape));
  for (int64_t pixel = first_tile * TILE_ROWS; pixel < end; pixel += kBlockRows) {
    for (int64_t group = 0; group < shape.groups; ++group) {
      const Rows rows = window_rows(src + group * channels, src_zero_point, shape, length, pixel,
                                    least(end - pixel, kBlockRows), stage);
      // A panel is found by its first channel in dst, so only the earlier groups' padding is skipped here.
      const Term* panels = packed + group * (packed_size(outputs, length) - outputs * depth);
      multiply_rows<Term>(rows, {panels, depth, out_channels, 0}, group * outputs, (group + 1) * outputs,
                          output, pixel);
    }
  }
}
