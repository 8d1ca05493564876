// NHWC batch norm with one element for each work-item, which finds its channel without a division.
kernel void flat(global const float* src, global const float* mean, global const float* variance,
                 global const float* gamma, global const float* beta, global float* dst, float epsilon,
                 int channels, float reciprocal, int size) {
  const int id = get_global_id(0);
  if (id >= size) return;
  int pixel = (int)((id + 0.5f) * reciprocal);
#if !QUOTIENT_NOT_CORRECTED
  while (pixel * channels > id) --pixel;
  while ((pixel + 1) * channels <= id) ++pixel;
#endif
  const int c = clamp(id - pixel * channels, 0, channels - 1);
#if SHORT_PRODUCTS
  const int i = mad24(pixel, channels, c);
#else
  const int i = id;
#endif
  dst[id] = (src[i] - mean[c]) * rsqrt(variance[c] + epsilon) * gamma[c] + beta[c];
}
