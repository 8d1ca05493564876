// NHWC batch norm. Each work-group first folds the scales of as many channels as its table holds.
#define CHANNELS 1500

kernel void table(global const float* src, global const float* mean, global const float* variance,
                  global const float* gamma, global const float* beta, global float* dst, float epsilon,
                  int channels) {
  local float scales[CHANNELS];
  const int item = get_local_id(0);
  const long row = get_group_id(0) * (long)channels;
#if TABLE_IS_TAKEN_TO_HOLD_ALL
  const int most = channels;
#else
  const int most = CHANNELS;
#endif
  for (int first = 0; first < channels; first += most) {
    const int count = min(most, channels - first);
    for (int c = item; c < count; c += 4)
      scales[c] = (gamma ? gamma[first + c] : 1.0f) / sqrt(variance[first + c] + epsilon);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int start = 8 * item; start < count; start += 32) {
#if PRIVATE_ARRAY_IS_SHORT
      float centred[7];
#else
      float centred[8];
#endif
      const int length = min(8, count - start);
      for (int i = 0; i < length; ++i) centred[i] = src[row + first + start + i] - mean[first + start + i];
      for (int i = 0; i < length; ++i)
        dst[row + first + start + i] =
            centred[i] * scales[start + i] + (beta ? beta[first + start + i] : 0.0f);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
