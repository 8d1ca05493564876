// Folds a batch norm into the weights and bias of the convolution before it.
// Each work-item takes one weight, and the first of each filter also takes its bias.

kernel void my_fold_batch_norm(global const float* weights, global const float* bias,
                               global const float* mean, global const float* variance,
                               global const float* gamma, global const float* beta,
                               global float* folded_weights, global float* folded_bias, float epsilon,
                               long filter_size) {
  const long weight = get_global_id(0);
  if (weight >= filter_size) return;  // The launch is rounded up to whole work-groups.
  const long filter = get_global_id(1);
  const long at = filter * filter_size + weight;

  const float scale = gamma[filter] * rsqrt(variance[filter] + epsilon);
  folded_weights[at] = weights[at] * scale;
  if (weight == 0) folded_bias[filter] = ((bias ? bias[filter] : 0.0f) - mean[filter]) * scale + beta[filter];
}
