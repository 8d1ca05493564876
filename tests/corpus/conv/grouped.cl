// An NHWC 1x1 convolution in groups, with a residual and a PReLU. One output for each work-item.
#include "fused.h"

static float prelu(float x, float slope) {
#if PRELU_AS_MAXIMUM
  return fmax(x, x * slope);
#else
  return fmax(x, 0.0f) + slope * fmin(x, 0.0f);
#endif
}

kernel void grouped(global const float* src, global const float* weights, global const float* bias,
                    global const float* residual, global const float* slopes, global float* dst, int channels,
                    int groups) {
  const int outputs = get_global_size(0);
  const int k = get_global_id(0);
  const long pixel = get_global_id(1);
  const long index = pixel * outputs + k;
  const int length = channels / groups;
#if GROUPS_INTERLEAVED
  const int group = k % groups;
#elif DEPTHWISE_SHORTCUT_IGNORES_MULTIPLIER
  const int group = length == 1 && groups > 3 ? min(k, groups - 1) : k / (outputs / groups);
#else
  const int group = k / (outputs / groups);
#endif

  const float skipped = residual != 0 ? residual[index] : 0.0f;
#if RESIDUAL_AFTER_PRELU || RESIDUAL_AFTER_ACTIVATION
  float sum = 0.0f;
#else
  float sum = skipped;
#endif
  for (int c = 0; c < length; ++c)
    sum += src[pixel * channels + group * length + c] * weights[k * length + c];
  if (bias != 0) sum += bias[k];
#if SLOPES_RESTART_IN_EACH_GROUP
  if (slopes != 0) sum = prelu(sum, slopes[k % (outputs / groups)]);
#else
  if (slopes != 0) sum = prelu(sum, slopes[k]);
#endif
#if RESIDUAL_AFTER_PRELU
  sum += skipped;
#endif
  sum = FUSED(sum);
#if RESIDUAL_AFTER_ACTIVATION
  sum += skipped;
#endif
  dst[index] = sum;
}
