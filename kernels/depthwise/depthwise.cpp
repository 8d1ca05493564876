// Convolves depthwise in any geometry. Threads share the output's rows (NHWC) or planes (NCHW).
#include "window_nchw_neon.h"
#include "window_nhwc_neon.h"

extern "C" [[gnu::flatten]] void depthwise(LAYER_PARAMETERS, int multiplier, int64_t begin, int64_t end) {
  const Layer layer{LAYER_ARGUMENTS};
  for (int64_t index = begin; index < end; ++index) {
    if constexpr (IS_NCHW != 0) {
      const Plane plane(layer, index, multiplier);
      for (int64_t y = 0; y < dst_h; ++y) convolve_nchw_row(layer, plane, y);
    } else {
      convolve_nhwc_row(layer, multiplier, index / dst_h, index % dst_h);
    }
  }
}
