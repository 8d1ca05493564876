// A uint8 NCHW 3x3 that reads its padding from a filled border, and requantises in float.
kernel void bordered(global const uchar* src, long first, long row, long plane, int src_zero,
                     global const uchar* weights, int weights_zero, global const int* bias,
                     global const float* scales, float scale_ratio, global uchar* dst, int dst_zero, int low,
                     int high, int channels) {
  const long x = get_global_id(0);
  const long y = get_global_id(1);
  const long z = get_global_id(2);
  const int c = z % channels;
  int sum = bias ? bias[c] : 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int value = src[first + z * plane + (y + tap / 3) * row + x + tap % 3] - src_zero;
#if PRODUCT_IN_16_BITS
    sum += (short)(value * (weights[c * 9 + tap] - weights_zero));
#else
    sum += value * (weights[c * 9 + tap] - weights_zero);
#endif
  }
  dst[(z * get_global_size(1) + y) * get_global_size(0) + x] =
      clamp(convert_int_sat(rint(sum * (scales[c] * scale_ratio)) + dst_zero), low, high);
}
