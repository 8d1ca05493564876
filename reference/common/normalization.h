#pragma once

#include "reference/common/operator.h"

namespace fuselab {

// What batch_norm and fold_batch_norm share: mean, variance, gamma and beta, in that order.

std::vector<Field> normalization_fields();
void append_statistics_specs(std::vector<TensorSpec>& specs, const Case& c, std::int64_t channels);
// `most` limits the mean, as it does the values that it is subtracted from.
void append_statistics(Inputs& inputs, const Case& c, Draw& draw, double most);
// The largest input that keeps every usual intermediate within the type the kernel computes in.
double largest_normalized_input(const Draw& draw);

class ChannelNormalization {
 public:
  ChannelNormalization(const Case& c, const Inputs& inputs, std::int64_t channel,
                       const Arithmetic& arithmetic);

  // gamma * (x - mean) / sqrt(variance + epsilon) + beta, as written or folded to a scale and a shift.
  Bounded normalize(Bounded x) const;
  // gamma * x / sqrt(variance + epsilon), multiplied in any order.
  Bounded scale(Bounded x) const;

 private:
  const Arithmetic& arithmetic_;
  Bounded mean_;
  Bounded gamma_;
  Bounded beta_;
  Bounded inverse_deviation_;
  Bounded scale_;
  Bounded shift_;
};

}  // namespace fuselab
