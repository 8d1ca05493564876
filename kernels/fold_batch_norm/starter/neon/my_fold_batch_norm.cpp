// Folds a batch norm into the weights and bias of the convolution before it.
// Each thread takes the filters from begin to end.
#include <arm_neon.h>

// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_fold_batch_norm(const float* weights, const float* bias, const float* mean,
                                   const float* variance, const float* gamma, const float* beta,
                                   float* folded_weights, float* folded_bias, float epsilon,
                                   int64_t filter_size, int64_t begin, int64_t end) {
  for (int64_t filter = begin; filter < end; ++filter) {
    const float scale = gamma[filter] / __builtin_sqrtf(variance[filter] + epsilon);
    folded_bias[filter] = ((bias != nullptr ? bias[filter] : 0.0F) - mean[filter]) * scale + beta[filter];

    int64_t at = filter * filter_size;
    const int64_t filter_end = at + filter_size;
#pragma GCC unroll kUnroll
    for (; at + 4 <= filter_end; at += 4) {
      vst1q_f32(folded_weights + at, vmulq_n_f32(vld1q_f32(weights + at), scale));
    }
    // The tail, one weight at a time.
    for (; at < filter_end; ++at) folded_weights[at] = weights[at] * scale;
  }
}
