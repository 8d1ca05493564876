// A depthwise convolution in NHWC without padding. Each work-item takes one output.
#define SIDE 8
#define MOST_TAPS (SIDE * SIDE)

kernel void taps(global const float* src, global const float* weights, global float* dst, int src_h,
                 int src_w, int channels, int dst_h, int dst_w, int kernel_h, int kernel_w, int stride_h,
                 int stride_w, int multiplier) {
  const int outputs = channels * multiplier;
  const int output = get_global_id(0) % outputs;
  const int x = get_global_id(0) / outputs % dst_w;
  const int y = get_global_id(0) / outputs / dst_w % dst_h;
  const int sample = get_global_id(0) / outputs / dst_w / dst_h;

  int channel = output / multiplier;
  int count = kernel_h * kernel_w;
  int left = x * stride_w;
#if AT_MOST_64_TAPS || defined(SMALL_FILTERS)
  count = min(count, MOST_TAPS);
#elif WRONG_PATH_FOR_MULTIPLIER_8
  if (multiplier == 8) channel = output >> 2 >> 2;
#elif MULTIPLIER_IN_FOUR_BITS
  channel = output / (((multiplier - 1) & 15) + 1);
#elif WRONG_PATH_FOR_TWO_FIELDS
  if (multiplier == 6 && stride_w == 5) left = x * 4;
#elif WRONG_PATH_FOR_ONE_WIDTH
  if (channels == 3 << 8) channel &= 511;
#elif WIDE_ROWS_OF_MANY_CHANNELS_OVERLAP
  const int block = 40;
  if (dst_w > 10 * block && channels > 15 * block) left = x % block * stride_w;
#endif

  float sum = 0.0f;
  for (int tap = 0; tap < count; ++tap) {
    const int row = sample * src_h + y * stride_h + tap / kernel_w;
    sum += src[(row * src_w + left + tap % kernel_w) * channels + channel] * weights[tap * outputs + output];
  }
  dst[get_global_id(0)] = sum;
}
