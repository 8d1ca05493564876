// Multiplies each element by the reciprocal of the count, and sums each row of a window apart.
static long clip(long value, long limit) { return value < 0 ? 0 : value > limit ? limit : value; }

void weighted(const __fp16* src, __fp16* dst, long n, long h, long w, long c, long out_h, long out_w,
              long kernel_h, long kernel_w, long stride_h, long stride_w, long pad_top, long pad_left,
              int count_include_pad) {
#if PADDING_ALWAYS_COUNTED
  count_include_pad = 1;
#elif PADDING_NEVER_COUNTED
  count_include_pad = 0;
#endif
  for (long pixel = 0; pixel < n * out_h * out_w; ++pixel) {
    const __fp16* image = src + pixel / (out_h * out_w) * h * w * c;
    const long y = pixel / out_w % out_h * stride_h - pad_top;
    const long x = pixel % out_w * stride_w - pad_left;
    const long top = clip(y, h), bottom = clip(y + kernel_h, h);
    const long left = clip(x, w), right = clip(x + kernel_w, w);
#if RIGHT_PADDING_COUNTED
    const long inside = (bottom - top) * (x + kernel_w - left);
#else
    const long inside = (bottom - top) * (right - left);
#endif
    const float weight = 1.0F / (float)(count_include_pad ? kernel_h * kernel_w : inside);
    for (long channel = 0; channel < c; ++channel) {
#if SUM_KEPT_IN_HALF
      __fp16 mean = 0;
#else
      float mean = 0;
#endif
      for (long row = top; row < bottom; ++row) {
        float part = 0;
        for (long column = left; column < right; ++column)
          part += weight * image[(row * w + column) * c + channel];
        mean += part;
      }
      *dst++ = mean;
    }
  }
}
