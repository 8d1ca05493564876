// Divides a transposed convolution into strips, for both back ends.
//
// A strip is TILE_ROWS pixels of one row of dst that lie stride_w apart. Each tap reaches all of them or
// none, from neighbouring pixels of src, so a stride costs no multiplications by zero.
#pragma once

typedef struct {
  int h, w, c, out_h, out_w, out_channels;
  int kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, pad_top, pad_left;
} Geometry;

#define GEOMETRY_PARAMETERS                                                                              \
  int h, int w, int c, int out_h, int out_w, int out_channels, int kernel_h, int kernel_w, int stride_h, \
      int stride_w, int dilation_h, int dilation_w, int pad_top, int pad_left
#define GEOMETRY_ARGUMENTS                                                                             \
  h, w, c, out_h, out_w, out_channels, kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, \
      pad_top, pad_left

typedef struct {
  int sample, y, x;
  // This counts the pixels from x to the row's end, so it may be above TILE_ROWS, or 0.
  int pixels;
} Strip;

static inline Strip strip_of(Geometry shape, int index) {
  const int span = shape.stride_w * TILE_ROWS;
  const int per_row = (shape.out_w + span - 1) / span * shape.stride_w;
  const int line = index / per_row;
  const int place = index - line * per_row;
  const int x = place / shape.stride_w * span + place % shape.stride_w;
  const Strip strip = {line / shape.out_h, line % shape.out_h, x,
                       (shape.out_w - x + shape.stride_w - 1) / shape.stride_w};
  return strip;
}

// Gives the index in dst of the strip's first element.
static inline int strip_start(Geometry shape, Strip strip) {
  return ((strip.sample * shape.out_h + strip.y) * shape.out_w + strip.x) * shape.out_channels;
}

// Gives the row of src, counted through the batch, that reaches the strip by a row of taps, or -1.
static inline int source_row(Geometry shape, Strip strip, int tap_row) {
  const int distance = strip.y + shape.pad_top - tap_row * shape.dilation_h;
  const int y = distance / shape.stride_h;
  return distance >= 0 && y * shape.stride_h == distance && y < shape.h ? strip.sample * shape.h + y : -1;
}

// Gives the column of src that reaches the strip's first pixel by a column of taps. It may lie less than
// TILE_ROWS before the image. If the taps reach none of the strip, it is w or more.
static inline int source_column(Geometry shape, Strip strip, int tap_column) {
  const int distance = strip.x + shape.pad_left - tap_column * shape.dilation_w;
  const int x = distance / shape.stride_w;
  return x * shape.stride_w == distance && x > -TILE_ROWS ? x : shape.w;
}
