#include "reference/common/products.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLanes = Sums::kLanes;
// A task's weights fit a processor's cache.
constexpr std::int64_t kMostPanelWeights = 1 << 15;
// In multiply-adds, with each output counted as some more.
constexpr std::int64_t kTaskWork = 1 << 21;
constexpr std::int64_t kWorkOfOutput = 32;
// Fewer positions would not pay for reading the weights.
constexpr std::int64_t kLeastPositions = 16;

// Reads `count` elements that lie `step` apart, into places that lie `spread` apart.
inline void gather(Factors from, std::int64_t first, std::int64_t step, std::int64_t count, double* to,
                   std::int64_t spread) {
  const std::byte* const data = from.tensor.bytes.data();
  if (from.tensor.dtype == DType::f32) {
    for (std::int64_t at = 0; at < count; ++at) to[at * spread] = load_raw<float>(data, first + at * step);
    return;
  }
  for (std::int64_t at = 0; at < count; ++at)
    to[at * spread] = load_element(data, first + at * step, from.tensor.dtype) - from.zero_point;
}

// The sums of some channels, whose weights it holds side by side.
class Panel {
 public:
  Panel(const ProductLayout& layout, Factors inputs, Factors weights, Interval channels)
      : layout_(layout),
        inputs_(inputs),
        channels_(channels),
        terms_(std::ssize(layout.tap_weights) * layout.depth),
        weights_(round_up(channels.size(), kLanes) * terms_) {
    for (std::int64_t at = 0; at < channels.size(); ++at) {
      double* to = &weights_[at / kLanes * kLanes * terms_ + at % kLanes];
      for (const std::int64_t tap : layout.tap_weights) {
        gather(weights, tap + (channels.begin + at) * layout.channel_weights, layout.weight_step,
               layout.depth, to, kLanes);
        to += layout.depth * kLanes;
      }
    }
  }

  void sum(std::int64_t position, Interval outputs, const SumSteps& steps) {
    taps_.clear();
    layout_.taps_at(position, taps_);
    std::int64_t gathered_group = -1;
    const std::int64_t start =
        position / layout_.inner * layout_.channels * layout_.inner + position % layout_.inner;
    for (std::int64_t first = channels_.begin; first < channels_.end; first += kLanes) {
      const std::int64_t lanes = std::min(kLanes, channels_.end - first);
      const std::int64_t group = first / layout_.group_channels;
      const bool is_shared = group == (first + lanes - 1) / layout_.group_channels;
      if (!is_shared || group != gathered_group) gather_inputs(first, is_shared ? 1 : lanes);
      gathered_group = is_shared ? group : -1;
      const auto index_of = [&](std::int64_t lane) { return start + (first + lane) * layout_.inner; };
      Sums sums;
      for (std::int64_t lane = 0; lane < lanes; ++lane)
        sums.set(lane, steps.start(index_of(lane), first + lane));
      add_taps(sums, &weights_[(first - channels_.begin) * terms_], is_shared);
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        if (outputs.holds(index_of(lane))) steps.finish(index_of(lane), first + lane, sums[lane]);
      }
    }
  }

 private:
  void gather_inputs(std::int64_t first_channel, std::int64_t lanes) {
    const std::int64_t spread = lanes > 1 ? kLanes : 1;
    if (std::ssize(patch_) < terms_ * spread) patch_.resize(terms_ * spread);
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const std::int64_t offset = (first_channel + lane) / layout_.group_channels * layout_.group_inputs;
      for (const Tap& tap : taps_) {
        gather(inputs_, tap.input + offset, layout_.input_step, layout_.depth,
               &patch_[tap.number * layout_.depth * spread + lane], spread);
      }
    }
  }

  // Taps that follow each other are added in one go.
  void add_taps(Sums& sums, const double* weights, bool is_shared) const {
    for (std::size_t begin = 0, end = 0; begin < taps_.size(); begin = end) {
      for (++end; end < taps_.size() && taps_[end].number == taps_[end - 1].number + 1;) ++end;
      const std::int64_t term = taps_[begin].number * layout_.depth;
      sums.add_products(&patch_[term * (is_shared ? 1 : kLanes)], is_shared, &weights[term * kLanes],
                        static_cast<std::int64_t>(end - begin) * layout_.depth);
    }
  }

  const ProductLayout& layout_;
  Factors inputs_;
  Interval channels_;
  std::int64_t terms_;
  std::vector<double> weights_;
  std::vector<Tap> taps_;
  std::vector<double> patch_;
};

}  // namespace

void sum_products(const ProductLayout& layout, Factors inputs, Factors weights, Interval outputs,
                  const SumSteps& steps) {
  if (outputs.size() == 0) return;
  // The least channels and positions that cover the outputs.
  const Shape shape{layout.outer, layout.channels, layout.inner};
  const Shape first = coordinates_of(outputs.begin, shape);
  const Shape last = coordinates_of(outputs.end - 1, shape);
  Interval channels{0, layout.channels};
  Interval positions{first[0] * layout.inner, (last[0] + 1) * layout.inner};
  if (first[0] == last[0]) channels = {first[1], last[1] + 1};
  if (first[0] == last[0] && first[1] == last[1])
    positions = {positions.begin + first[2], positions.begin + last[2] + 1};

  const std::int64_t terms = std::ssize(layout.tap_weights) * layout.depth;
  const std::int64_t width = std::min(channels.size(), round_up(kMostPanelWeights / terms + 1, kLanes));
  const std::int64_t length = std::max(kLeastPositions, kTaskWork / (width * (terms + kWorkOfOutput)));
  const std::int64_t rows = ceil_div(positions.size(), length);
  const std::int64_t task_work = width * std::min(length, positions.size()) * (terms + kWorkOfOutput);
  const auto run_tasks = [&](Interval tasks) {
    for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
      const std::int64_t channel = channels.begin + task / rows * width;
      Panel panel(layout, inputs, weights, {channel, std::min(channels.end, channel + width)});
      const std::int64_t begin = positions.begin + task % rows * length;
      for (std::int64_t position = begin; position < std::min(positions.end, begin + length); ++position)
        panel.sum(position, outputs, steps);
    }
  };
  for_each_block({0, ceil_div(channels.size(), width) * rows}, run_tasks,
                 std::max<std::int64_t>(1, kTaskWork / task_work));
}

}  // namespace fuselab
