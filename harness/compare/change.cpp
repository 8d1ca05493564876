#include "harness/compare/change.h"

#include <numbers>

#include "harness/measure/ratio.h"

namespace fuselab {
namespace {

using Vector = std::array<double, kYardsticks.size()>;

// How strongly kernels follow each yardstick, before their samples say: 1 is in proportion.
constexpr Vector kUsualSlopes{0.5, 0.2};
constexpr Vector kSlopeDoubts{0.35, 0.2};
// A yardstick is noisy itself, and no kernel is just like it, so no number of samples removes this doubt.
constexpr Vector kLastingDoubts{0.06, 0.2};
constexpr double kOutlierSpreads = 2.5;
constexpr double kLeastSpread = 0.01;
// For a timing with too few samples to show its own.
constexpr double kAssumedSpread = 0.1;

struct Point {
  double time = 0;
  Vector yardsticks{};

  double without(const Vector& slopes) const {
    return time - slopes[0] * yardsticks[0] - slopes[1] * yardsticks[1];
  }
};

struct Slopes {
  Vector value = kUsualSlopes;
  // Their covariance: of the first, of both, and of the second.
  std::array<double, 3> doubt{};
};

double log_of(std::int64_t value) { return std::log(static_cast<double>(std::max<std::int64_t>(value, 1))); }

std::vector<Point> points_of(const Timing& timing, bool with_yardsticks) {
  std::vector<Point> points;
  for (std::size_t sample = 0; sample < timing.samples.size(); ++sample) {
    Point& point = points.emplace_back(Point{log_of(timing.samples[sample])});
    if (with_yardsticks)
      point.yardsticks = {log_of(timing.yardsticks[0][sample]), log_of(timing.yardsticks[1][sample])};
  }
  return points;
}

template <typename Value>
std::vector<double> values_of(const std::vector<Point>& points, const Value& value) {
  std::vector<double> values(points.size());
  std::ranges::transform(points, values.begin(), value);
  return values;
}

// One step of a Bayesian regression within each timing, on the samples that are no outliers so far.
Slopes refined(const std::vector<std::vector<Point>>& timings, const Vector& slopes) {
  std::vector<double> centres;
  std::vector<double> residuals;
  for (const std::vector<Point>& points : timings) {
    centres.push_back(
        quantile(values_of(points, [&](const Point& point) { return point.without(slopes); }), 0.5));
    for (const Point& point : points) residuals.push_back(point.without(slopes) - centres.back());
  }
  const double spread = std::max(robust_spread(residuals), kLeastSpread);
  std::array<double, 3> weight{std::pow(kSlopeDoubts[0], -2), 0, std::pow(kSlopeDoubts[1], -2)};
  Vector pull{weight[0] * kUsualSlopes[0], weight[2] * kUsualSlopes[1]};
  for (std::size_t index = 0; index < timings.size(); ++index) {
    std::vector<Point> kept = timings[index];
    std::erase_if(kept, [&](const Point& point) {
      return std::abs(point.without(slopes) - centres[index]) > kOutlierSpreads * spread;
    });
    Point mean;
    for (const Point& point : kept) {
      const auto count = static_cast<double>(kept.size());
      mean = {mean.time + point.time / count,
              {mean.yardsticks[0] + point.yardsticks[0] / count,
               mean.yardsticks[1] + point.yardsticks[1] / count}};
    }
    for (const Point& point : kept) {
      const double first = (point.yardsticks[0] - mean.yardsticks[0]) / spread;
      const double second = (point.yardsticks[1] - mean.yardsticks[1]) / spread;
      const double time = (point.time - mean.time) / spread;
      weight = {weight[0] + first * first, weight[1] + first * second, weight[2] + second * second};
      pull = {pull[0] + first * time, pull[1] + second * time};
    }
  }
  const double determinant = weight[0] * weight[2] - weight[1] * weight[1];
  const std::array<double, 3> doubt{weight[2] / determinant, -weight[1] / determinant,
                                    weight[0] / determinant};
  return {{std::clamp(doubt[0] * pull[0] + doubt[1] * pull[1], 0.0, 1.0),
           std::clamp(doubt[1] * pull[0] + doubt[2] * pull[1], 0.0, 1.0)},
          doubt};
}

// The mean without the lowest and highest fifth, with Yuen's variance.
Change trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t cut = values.size() / 5;
  const auto count = static_cast<double>(values.size());
  const double kept = count - 2 * static_cast<double>(cut);
  const std::span middle = std::span(values).subspan(cut, values.size() - 2 * cut);
  const double mean = std::accumulate(middle.begin(), middle.end(), 0.0) / kept;
  if (values.size() < 3) return {mean, kAssumedSpread * kAssumedSpread / count, 0, 10};
  double squares = 0;
  for (const double value : values)
    squares += std::pow(std::clamp(value, middle.front(), middle.back()) - mean, 2);
  return {mean, squares / (kept * (kept - 1)), 0, kept - 1};
}

// Of Student's distribution, by Wallace's approximation from the normal one.
double upper_quantile(double risk, double freedom) {
  double low = 0;
  double high = 10;
  while (high - low > 1e-4)
    (std::erfc((low + high) / 2 / std::numbers::sqrt2) / 2 > risk ? low : high) = (low + high) / 2;
  const double normal = low * (8 * freedom + 3) / (8 * freedom + 1);
  return std::sqrt(freedom * std::expm1(normal * normal / freedom));
}

}  // namespace

double Change::margin(double risk) const {
  // Satterthwaite's rule; the shared part counts as known.
  const double share = sampling_variance / std::max(variance(), 1e-30);
  return upper_quantile(risk, std::min(freedom / std::max(share * share, 1e-6), 30.0)) *
         std::sqrt(variance());
}

double robust_spread(std::vector<double> values) {
  const double centre = quantile(values, 0.5);
  for (double& value : values) value = std::abs(value - centre);
  return 1.4826 * quantile(std::move(values), 0.5);
}

std::vector<Change> estimate_changes(std::span<const TimingPair> pairs) {
  std::vector<std::vector<Point>> timings;
  for (const auto& [before, after] : pairs) {
    const bool with_yardsticks = !before->yardsticks[0].empty() && !after->yardsticks[0].empty();
    for (const Timing* timing : {before, after}) timings.push_back(points_of(*timing, with_yardsticks));
  }
  Slopes slopes;
  for (int step = 0; step < 3; ++step) slopes = refined(timings, slopes.value);

  std::vector<Change> changes;
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    const auto both = [&](const auto& value) {
      return std::array{trimmed_mean(values_of(timings[2 * pair], value)),
                        trimmed_mean(values_of(timings[2 * pair + 1], value))};
    };
    const auto [before, after] = both([&](const Point& point) { return point.without(slopes.value); });
    Change& change = changes.emplace_back(Change{after.value - before.value,
                                                 before.sampling_variance + after.sampling_variance, 0,
                                                 before.freedom + after.freedom});
    Vector moved{};
    for (std::size_t kind = 0; kind < moved.size(); ++kind) {
      const auto [then, now] = both([&](const Point& point) { return point.yardsticks.at(kind); });
      moved.at(kind) = now.value - then.value;
      change.shared_variance += std::pow(kLastingDoubts.at(kind) * moved.at(kind), 2);
    }
    change.shared_variance += slopes.doubt[0] * moved[0] * moved[0] +
                              2 * slopes.doubt[1] * moved[0] * moved[1] +
                              slopes.doubt[2] * moved[1] * moved[1];
  }
  return changes;
}

}  // namespace fuselab
