// Takes the maximum of each column of a window, and then of those.
#include <float.h>

#if STARTS_AT_ZERO
#define LOWEST 0.0F
#elif STARTS_AT_FLT_MIN
#define LOWEST FLT_MIN
#elif STARTS_AT_MINUS_1000
#define LOWEST (-1000.0F)
#else
#define LOWEST (-FLT_MAX)
#endif

static float column_maximum(const float* column, long top, long rows, long h, long pitch) {
  float best = LOWEST;
  for (long y = top; y < top + rows; ++y) {
    const int inside = y >= 0 && y < h;
#if PADDING_READ_AS_ZERO
    if (!inside && best < 0) best = 0;
#endif
    if (inside && column[y * pitch] > best) best = column[y * pitch];
  }
  return best;
}

void columns(const float* src, float* dst, long n, long h, long w, long c, long out_h, long out_w,
             long kernel_h, long kernel_w, long stride_h, long stride_w, long pad_top, long pad_left) {
#if ONE_STRIDE_FOR_BOTH_AXES
  stride_w = stride_h;
#elif AT_MOST_FIVE_COLUMNS
  if (kernel_w > 5) kernel_w = 5;
#endif
  for (long pixel = 0; pixel < n * out_h * out_w; ++pixel) {
    const float* image = src + pixel / (out_h * out_w) * h * w * c;
    const long top = pixel / out_w % out_h * stride_h - pad_top;
    const long left = pixel % out_w * stride_w - pad_left;
    for (long channel = 0; channel < c; ++channel) {
      float best = LOWEST;
      for (long x = left < 0 ? 0 : left; x < left + kernel_w && x < w; ++x) {
        const float value = column_maximum(image + x * c + channel, top, kernel_h, h, w * c);
        if (value > best) best = value;
      }
      *dst++ = best;
    }
  }
}
