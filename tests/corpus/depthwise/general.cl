// Any NHWC depthwise convolution. It sums its taps backwards, and the bias last.
#include "fused.h"

kernel void general(global const float* src, global const float* weights, global const float* bias,
                    global float* dst, int height, int width, int out_height, int multiplier, int kernel_h,
                    int kernel_w, int stride_h, int stride_w, int dilation_h, int dilation_w, int top,
                    int left) {
  const int k = get_global_id(0);
  const int outputs = get_global_size(0);
  const int channels = outputs / multiplier;
  int2 at = (int2)((int)get_global_id(1), (int)get_global_id(2) % out_height);
  int batch = get_global_id(2) / out_height;
  int channel = k / multiplier;
  int2 extent = (int2)(width, height);
  int2 stride = (int2)(stride_w, stride_h);
  int2 dilation = (int2)(dilation_w, dilation_h);
  int2 pad = (int2)(left, top);
  int taps = kernel_h * kernel_w;
#if DILATION_IGNORED
  dilation = 1;
#elif DILATION_IGNORED_WHEN_STRIDED
  if (any(stride > 1)) dilation = 1;
#elif STRIDES_SWAPPED
  stride = stride.yx;
#elif PADS_SWAPPED
  pad = pad.yx;
#elif PAD_AT_MOST_HALF_THE_WINDOW
  pad = min(pad, (int2)(kernel_w, kernel_h) * dilation / 2);
#elif HEIGHT_AND_WIDTH_SWAPPED
  extent = extent.yx;
#elif BATCH_LOST
  batch = 0;
#elif MULTIPLIER_OUTERMOST
  channel = k % channels;
#elif STRIDE_TWO_BLOCKS_ADVANCE_BY_ONE
  if (kernel_h == 3 && kernel_w == 3 && all(stride == 2)) pad.x += at.x / 8 * 8;
#elif SINGLE_TAP_IGNORES_PADDING
  if (taps == 1) pad = 0;
#elif AT_MOST_25_TAPS
  taps = min(taps, 25);
#endif
  float sum = 0.0f;
  for (int tap = taps - 1; tap >= 0; --tap) {
    const int2 from = at * stride - pad + (int2)(tap % kernel_w, tap / kernel_w) * dilation;
    if (from.x < 0 || from.y < 0 || from.x >= extent.x || from.y >= extent.y) continue;
    sum += src[(((long)batch * extent.y + from.y) * extent.x + from.x) * channels + channel] *
           weights[tap * outputs + k];
  }
  if (bias) sum += bias[k];
  dst[(get_global_id(2) * get_global_size(1) + at.x) * outputs + k] = FUSED(sum);
}
