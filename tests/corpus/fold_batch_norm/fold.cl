// One weight for each work-item; the first of each channel also folds its bias.
kernel void fold(global const float* weights, global const float* bias, global const float* mean,
                 global const float* variance, global const float* gamma, global const float* beta,
                 global float* folded_weights, global float* folded_bias, float epsilon, int channels,
                 int channel_is_last) {
  const long i = get_global_id(0);
#if CHANNEL_ALWAYS_FIRST
  channel_is_last = 0;
#endif
  const long run = channel_is_last ? 1 : get_global_size(0) / channels;
  const int k = i / run % channels;
  const float factor = rsqrt(variance[k] + epsilon) * (gamma ? gamma[k] : 1.0f);
  folded_weights[i] = weights[i] * factor;
  if (i != k * run) return;
#if NO_BIAS_IN_NO_BIAS_OUT
  if (!bias) return;
#endif
#if BETA_NEEDS_GAMMA
  const float shift = gamma && beta ? beta[k] : 0.0f;
#else
  const float shift = beta ? beta[k] : 0.0f;
#endif
  folded_bias[k] = fma(factor, bias ? bias[k] : 0.0f, shift - factor * mean[k]);
}
