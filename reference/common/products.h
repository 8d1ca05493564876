#pragma once

#include "reference/common/output.h"

namespace fuselab {

// A filter's tap that lies inside the input, and the index of the first input that it meets.
struct Tap {
  std::int64_t number = 0;
  std::int64_t input = 0;
};

// Which inputs and weights each output's sum takes. A sum runs over its taps, and over `depth` terms in each.
struct ProductLayout {
  // The output has the shape [outer, channels, inner]. A position is an index along the other two together.
  std::int64_t outer = 1;
  std::int64_t channels = 1;
  std::int64_t inner = 1;
  std::int64_t depth = 1;
  // From one of a tap's terms to the next.
  std::int64_t input_step = 1;
  std::int64_t weight_step = 1;
  // The index of each tap's first weight, in channel 0.
  Shape tap_weights{0};
  // A channel's weights lie this much further than the last one's. So do the inputs of each group of
  // channels.
  std::int64_t channel_weights = 0;
  std::int64_t group_inputs = 0;
  std::int64_t group_channels = 1;
  // Appends those of a position, in group 0.
  std::function<void(std::int64_t position, std::vector<Tap>& taps)> taps_at{};
};

// A tensor, and what is taken from each of its stored values.
struct Factors {
  const Tensor& tensor;
  double zero_point = 0;
};

struct SumSteps {
  // Gives the sum that an output's products are added to.
  std::function<Sum(std::int64_t index, std::int64_t channel)> start;
  std::function<void(std::int64_t index, std::int64_t channel, const Sum&)> finish;
};

// Sums the products of these outputs, on all processors and for several channels at once.
void sum_products(const ProductLayout& layout, Factors inputs, Factors weights, Interval outputs,
                  const SumSteps& steps);

}  // namespace fuselab
