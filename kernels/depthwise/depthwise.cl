// Convolves depthwise in any geometry. A work-item computes one vector along the fastest dimension.
#include "window_cl.h"

kernel void depthwise(LAYER_PARAMETERS, int multiplier) {
  const Layer layer = {LAYER_ARGUMENTS};
#if IS_NCHW
  const Tile tile = nchw_tile(&layer, 1);
  if (tile.sample < batch) convolve_nchw(&layer, tile, multiplier);
#else
  const Tile tile = nhwc_tile(&layer, 1, 1);
  if (tile.sample < batch) convolve_nhwc(&layer, tile, multiplier);
#endif
}
