// An NHWC 1x1 convolution that reads its weights through an image.
#include "fused.h"

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

kernel void pointwise(global const float* src, read_only image2d_t weights,
#if HAS_BIAS
                      global const float* bias,
#endif
                      global float* dst) {
  const int k = get_global_id(0);
  const long pixel = get_global_id(1);
  const int quads = get_image_width(weights);
  float sum = 0.0f;
  for (int q = 0; q < quads; ++q)
    sum += dot(vload4(pixel * quads + q, src), read_imagef(weights, nearest, (int2)(q, k)));
#if HAS_BIAS
  const float biased = sum + bias[k];
#elif !UNDECLARED_WITHOUT_BIAS
  const float biased = sum;
#endif
#if HAS_ACTIVATION
  sum = FUSED(biased);
#elif HAS_BIAS
  sum = biased;
#endif
  dst[pixel * get_global_size(0) + k] = sum;
}
