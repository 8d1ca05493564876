// Finds where a convolution's taps lie, for both back ends. Manifests keep every tensor below 2^31 elements.
#pragma once

// `channels` are the input channels of one group. `out_channels` are those of all groups.
typedef struct {
  int batch, channels, out_channels;
  int src_h, src_w, dst_h, dst_w;
  int kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, pad_top, pad_left;
  int groups;
} ConvShape;

#define SHAPE_PARAMETERS                                                                               \
  int batch, int channels, int out_channels, int src_h, int src_w, int dst_h, int dst_w, int kernel_h, \
      int kernel_w, int stride_h, int stride_w, int dilation_h, int dilation_w, int pad_top, int pad_left

// A Window is the top left tap of an output pixel, which may lie in the padding.
typedef struct {
  int sample, top, left;
} Window;

// A 1x1 filter that visits each pixel once is a plain matrix product.
static inline bool is_pointwise(ConvShape shape) {
  return shape.kernel_h == 1 && shape.kernel_w == 1 && shape.stride_h == 1 && shape.stride_w == 1 &&
         shape.dst_h == shape.src_h && shape.dst_w == shape.src_w;
}

// Its pixels form one long row; with the channels last, so do those of the whole batch.
static inline ConvShape pointwise_shape(int batch, int channels, int out_channels, int plane,
                                        bool channels_last) {
  const int width = channels_last ? batch * plane : plane;
  const ConvShape shape = {
      channels_last ? 1 : batch, channels, out_channels, 1, width, 1, width, 1, 1, 1, 1, 1, 1, 0, 0, 1};
  return shape;
}

static inline ConvShape simplest_shape(SHAPE_PARAMETERS, bool channels_last) {
  const ConvShape shape = {batch,      channels, out_channels, src_h,    src_w,    dst_h,
                           dst_w,      kernel_h, kernel_w,     stride_h, stride_w, dilation_h,
                           dilation_w, pad_top,  pad_left,     1};
  if (!is_pointwise(shape)) return shape;
  return pointwise_shape(batch, channels, out_channels, src_h * src_w, channels_last);
}

static inline ConvShape in_groups(ConvShape shape, int groups) {
  shape.groups = groups;
  return shape;
}

// Only the kernels whose manifests define GENERAL_FORM take groups, a residual and slopes, so that the others
// pay nothing for them. `residual` and `slopes` may be null.
#if GENERAL_FORM
#define GENERAL_PARAMETERS(Pointer) , int groups, Pointer residual, Pointer slopes
#define IF_GENERAL(value, otherwise) (value)
#else
#define GENERAL_PARAMETERS(Pointer)
#define IF_GENERAL(value, otherwise) (otherwise)
#endif

// This is the shape that SHAPE_PARAMETERS give.
#define GIVEN_SHAPE(channels_last)                                                                        \
  simplest_shape(batch, channels, out_channels, src_h, src_w, dst_h, dst_w, kernel_h, kernel_w, stride_h, \
                 stride_w, dilation_h, dilation_w, pad_top, pad_left, channels_last)

static inline int output_pixels(ConvShape shape) { return shape.batch * shape.dst_h * shape.dst_w; }

// `pixel` counts through the whole batch. One long row needs no division.
static inline Window window_of(ConvShape shape, int pixel) {
  const int line = pixel < shape.dst_w ? 0 : pixel / shape.dst_w;
  const int sample = line < shape.dst_h ? 0 : line / shape.dst_h;
  const Window window = {sample, (line - sample * shape.dst_h) * shape.stride_h - shape.pad_top,
                         (pixel - line * shape.dst_w) * shape.stride_w - shape.pad_left};
  return window;
}

// Gives the index in src of a tap's first channel, or -1 for a tap in the padding.
static inline int tap_index(ConvShape shape, Window window, int tap_row, int tap_column, bool channels_last) {
  const int y = window.top + tap_row * shape.dilation_h;
  const int x = window.left + tap_column * shape.dilation_w;
  if (y < 0 || y >= shape.src_h || x < 0 || x >= shape.src_w) return -1;
  const int channels = shape.groups * shape.channels;
  return window.sample * shape.src_h * shape.src_w * channels +
         (y * shape.src_w + x) * (channels_last ? channels : 1);
}

static inline int channel_step(ConvShape shape, bool channels_last) {
  return channels_last ? 1 : shape.src_h * shape.src_w;
}
