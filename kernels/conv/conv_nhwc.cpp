// Convolves NHWC as a matrix product: a row for each pixel's window, times panels of packed weights.
// A 1x1 filter takes its rows straight from src.
#include "../internal/gemm_rows_neon.h"
#include "conv_shape.h"

namespace {

// Stages any window, tap by tap.
NEON_INLINE void stage_taps(Term* row, const DATA_TYPE* src, int zero_point, const ConvShape& shape,
                            Window window) {
  for (int tap_row = 0; tap_row < shape.kernel_h; ++tap_row) {
    for (int tap_column = 0; tap_column < shape.kernel_w; ++tap_column, row += shape.channels) {
      const int index = tap_index(shape, window, tap_row, tap_column, true);
      if (index >= 0) {
        stage_terms(row, src + index, shape.channels, zero_point);
      } else {
        for (int64_t term = 0; term < shape.channels; term += kTermLanes)
          store_vector(row + term, zero_terms(zero_point));
      }
    }
  }
}

// Runs move in pairs of registers, and so are read and written beyond their ends.
constexpr int64_t kRunStep = 2 * kTermLanes;

// Stages a window whose rows each lie in one run of memory, which matters where the channels are few.
NEON_INLINE void stage_runs(Term* row, const DATA_TYPE* first, int zero_point, int64_t runs, int64_t length,
                            int64_t pitch) {
  do {
    const DATA_TYPE* source = first;
    Term* target = row;
    do {
      const Terms low = load_terms(source, zero_point);
      const Terms high = load_terms(source + kTermLanes, zero_point);
      store_vector(target, low);
      store_vector(target + kTermLanes, high);
      source = opaque(source + kRunStep);
      target = opaque(target + kRunStep);
    } while (target < row + length);
    first += pitch;
    row += length;
  } while (--runs != 0);
}

// It is not inlined, so that its loops have the registers to themselves.
[[gnu::noinline]] void stage_windows(Term* stage, int64_t pitch, const DATA_TYPE* src, int zero_point,
                                     const ConvShape shape, int first_pixel, int count) {
  const int64_t channels = shape.channels;
  const int64_t row_pitch = shape.src_w * channels;
  const int64_t run_length = shape.kernel_w * channels;
  const int64_t height = int64_t{shape.kernel_h - 1} * shape.dilation_h + 1;
  // A window that starts later would be read past the end of src.
  const int64_t last_start =
      (int64_t{shape.batch} * shape.src_h - height + 1) * row_pitch - round_up(run_length, kRunStep);
  const bool has_runs = shape.groups == 1 && shape.dilation_w == 1;
  for (int pixel = first_pixel; pixel < first_pixel + count;) {
    Window window = window_of(shape, pixel);
    const int64_t line_end = least(first_pixel + count, int64_t{pixel / shape.dst_w + 1} * shape.dst_w);
    const int64_t row_start = (int64_t{window.sample} * shape.src_h + window.top) * row_pitch;
    const bool is_inside =
        has_runs && window.top >= 0 && window.top + height <= shape.src_h && row_start <= last_start;
    const int64_t last_left =
        is_inside ? least(shape.src_w - shape.kernel_w, (last_start - row_start) / channels) : -1;
    for (; pixel < line_end; ++pixel, window.left += shape.stride_w, stage += pitch) {
      if (__builtin_expect(window.left >= 0 && window.left <= last_left, 1)) {
        stage_runs(stage, src + row_start + window.left * channels, zero_point, shape.kernel_h, run_length,
                   shape.dilation_h * row_pitch);
      } else {
        stage_taps(stage, src, zero_point, shape, window);
      }
    }
  }
}

NEON_INLINE Rows window_rows(const DATA_TYPE* src, int zero_point, const ConvShape& shape, int64_t length,
                             int64_t first_pixel, int64_t count, Term* stage) {
  if (is_pointwise(shape) && shape.groups == 1)
    return dense_rows(src + first_pixel * length, length, count, zero_point, stage);
  stage_windows(stage, staged_pitch(length), src, zero_point, shape, static_cast<int>(first_pixel),
                static_cast<int>(count));
  return {stage, staged_pitch(length), count};
}

}  // namespace

// Of GENERAL_PARAMETERS, `prepare` gets those that are constant.
#if GENERAL_FORM
#define GENERAL_CONSTANTS(Pointer) , int groups, Pointer slopes
#else
#define GENERAL_CONSTANTS(Pointer)
#endif

// Each group has panels of its own.
extern "C" void prepare_conv_nhwc(Term* packed, PACK_PARAMETERS, uint8_t* lanes, CHANNEL_PARAMETERS,
                                  int src_zero_point GENERAL_CONSTANTS(const Bias*)) {
  const PackedWeights<Term> first{packed, aligned_records<ChannelLanes>(lanes), int64_t{taps} * channels,
                                  out_channels / IF_GENERAL(groups, 1), zero_point};
  for (int64_t group = 0; group < IF_GENERAL(groups, 1); ++group) {
    pack_layer(first.following(group), weights, sign_flip, {CHANNEL_ARGUMENTS, IF_GENERAL(slopes, nullptr)},
               src_zero_point, group * first.out_channels);
  }
}

extern "C" [[gnu::flatten]] void conv_nhwc(const DATA_TYPE* src, Term* packed, int src_zero_point,
                                           OUTPUT_PARAMETERS, Term* stages, int64_t thread,
                                           int64_t first_tile, int64_t end_tile, SHAPE_PARAMETERS,
                                           uint8_t* lanes,
                                           int weights_zero_point GENERAL_PARAMETERS(const Bias*)) {
  const ConvShape shape = in_groups(GIVEN_SHAPE(true), IF_GENERAL(groups, 1));
  const Output output{OUTPUT_ARGUMENTS, IF_GENERAL(residual, nullptr), IF_GENERAL(slopes != nullptr, false)};
  const int64_t length = int64_t{kernel_h} * kernel_w * channels;
  const int64_t outputs = out_channels / shape.groups;
  const PackedWeights<Term> weights{packed, aligned_records<ChannelLanes>(lanes), length, outputs,
                                    weights_zero_point};
  Term* const stage = stage_of(stages, thread, kBlockRows, length);
  const int64_t end = least(end_tile * TILE_ROWS, output_pixels(shape));
  for (int64_t pixel = first_tile * TILE_ROWS; pixel < end; pixel += kBlockRows) {
    for (int64_t group = 0; group < shape.groups; ++group) {
      const Rows rows = window_rows(src + group * channels, src_zero_point, shape, length, pixel,
                                    least(end - pixel, kBlockRows), stage);
      multiply_rows(rows, weights.following(group), 0, outputs, output,
                    dst + pixel * out_channels + group * outputs, out_channels);
    }
  }
}
