// Starts dst at the bias, and then has each pixel of src add the filter to it.
void scatter(const float* src, const float* weights, const float* bias, float* dst, long n, long h, long w,
             long c, long out_h, long out_w, long out_channels, long kernel_h, long kernel_w, long stride_h,
             long stride_w, long dilation_h, long dilation_w, long pad_top, long pad_left, long biased_rows) {
  for (long index = 0; index < n * out_h * out_w * out_channels; ++index)
    dst[index] =
        bias && index / (out_w * out_channels) % out_h < biased_rows ? bias[index % out_channels] : 0;
#if DILATION_OF_ROWS_FOR_BOTH
  dilation_w = dilation_h;
#endif
  const long taps = kernel_h * kernel_w;
  for (long pixel = 0; pixel < n * h * w; ++pixel) {
    for (long tap = 0; tap < taps; ++tap) {
      const long y = pixel / w % h * stride_h + tap / kernel_w * dilation_h - pad_top;
      const long x = pixel % w * stride_w + tap % kernel_w * dilation_w - pad_left;
#if RIGHT_EDGE_WRAPS
      if (y < 0 || x < 0 || y * out_w + x >= out_h * out_w) continue;
#else
      if (y < 0 || x < 0 || y >= out_h || x >= out_w) continue;
#endif
      float* sums = dst + ((pixel / (h * w) * out_h + y) * out_w + x) * out_channels;
      for (long o = 0; o < out_channels; ++o) {
        float sum = 0;
        for (long l = 0; l < c; ++l) {
#if FILTER_FLIPPED
          sum += src[pixel * c + l] * weights[(o * taps + taps - 1 - tap) * c + l];
#elif CHANNEL_AXES_SWAPPED
          sum += src[pixel * c + l] * weights[(l * taps + tap) * out_channels + o];
#else
          sum += src[pixel * c + l] * weights[(o * taps + tap) * c + l];
#endif
        }
#if OVERLAPS_OVERWRITTEN
        sums[o] = bias ? bias[o] : 0;
#endif
        sums[o] += sum;
      }
    }
  }
}
