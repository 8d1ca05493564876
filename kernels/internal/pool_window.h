// Finds the part of a pooling window that lies in the image, for both back ends.
// The manifest defines AVERAGE as 1 for a mean, and as 0 for a maximum.
#pragma once

#define POOL_PARAMETERS                                                                              \
  int h, int w, int c, int out_h, int out_w, int kernel_h, int kernel_w, int stride_h, int stride_w, \
      int pad_top, int pad_left, int counts_padding
#define POOL_ARGUMENTS \
  h, w, c, out_h, out_w, kernel_h, kernel_w, stride_h, stride_w, pad_top, pad_left, counts_padding

// A sum of integers is moved this far from 0, so that a mean that is a tie rounds away from 0 although the
// weight is rounded.
#define PAST_A_TIE 0.25F

typedef struct {
  // This is the index in src of the top left element.
  int first;
  int rows, columns;
  // The sum times this is the mean.
  float weight;
} PoolWindow;

static inline int at_least_zero(int value) { return value > 0 ? value : 0; }

// `line` counts the output rows of the whole batch.
static inline PoolWindow pool_window(int line, int x, POOL_PARAMETERS) {
  const int sample = line / out_h;
  const int top = (line - sample * out_h) * stride_h - pad_top;
  const int left = x * stride_w - pad_left;
  const int rows = kernel_h - at_least_zero(-top) - at_least_zero(top + kernel_h - h);
  const int columns = kernel_w - at_least_zero(-left) - at_least_zero(left + kernel_w - w);
  const PoolWindow window = {((sample * h + at_least_zero(top)) * w + at_least_zero(left)) * c, rows, columns,
                             1.0F / (counts_padding ? (float)kernel_h * kernel_w : (float)(rows * columns))};
  return window;
}
