#pragma once

#include "reference/tensor/tensor.h"
#include "reference/tensor/threads.h"

namespace fuselab {

// Whether `actual` is a right answer. An infinite bound marks an element outside the operator's
// domain, where nothing is promised; NaN with a finite bound asks for NaN.
inline bool is_acceptable(double actual, double expected, double bound, DType type) {
  if (std::abs(actual - expected) <= bound || bound == kInfinity) return true;
  if (std::isnan(expected) || std::isnan(actual)) return std::isnan(expected) && std::isnan(actual);
  if (!is_float(type) || std::signbit(actual) != std::signbit(expected)) return false;
  const double highest = traits(type).highest;
  const double magnitude = std::abs(expected);
  // Rounding may carry a result at the very top of the range over it; a wide tolerance may not.
  if (std::isinf(actual)) return magnitude + std::min(bound, magnitude / 64) > highest;
  return std::abs(actual) == highest && magnitude > highest;
}

// What one output must hold, element by element. An absent output has no values.
struct Expected {
  DType dtype = DType::f32;
  std::vector<double> value;
  std::vector<double> bound;
  // Requantising operators only: the fixed-point result, which passes whatever its distance.
  std::vector<std::int16_t> fixed_point;
  // The widest bound, in ULP, that still tells an element's error in its own ULP.
  double widest_ulps = kInfinity;
  // Long sums only: the bounds if their roundings fall at random, and not all one way.
  std::vector<double> typical_bound{};

  std::int64_t size() const { return std::ssize(value); }

  bool is_fixed_point(std::int64_t index, double actual) const {
    return !fixed_point.empty() && actual == fixed_point[index];
  }

  bool accepts(std::int64_t index, double actual) const {
    return is_acceptable(actual, value[index], bound[index], dtype) || is_fixed_point(index, actual);
  }

  // The one stored value that stands for the element, for people and for dumps.
  double canonical(std::int64_t index) const {
    if (!fixed_point.empty()) return fixed_point[index];
    if (is_float(dtype)) return nearest(value[index], dtype);
    return std::isnan(value[index]) ? 0 : saturate(std::round(value[index]), dtype);
  }

  // A result that is small through cancellation or underflow has a bound of millions of its own ULP. Its
  // error is counted in ULP of the values that it came from, whose size the bound reflects.
  double ulp(std::int64_t index) const {
    return std::max(spacing(value[index], dtype), bound[index] / widest_ulps);
  }

  // Sets `widest_ulps` from the tightest bound. A contract's `promised` ULP are the widest themselves.
  void set_widest_ulps(double promised = 0) {
    constexpr double kUsualWidest = 64;
    if (!is_float(dtype)) return;
    double tightest = kInfinity;
    const auto tightest_of = [&](Interval block) {
      double own = kInfinity;
      for (std::int64_t index = block.begin; index < block.end; ++index) {
        if (bound[index] > 0 && std::abs(value[index]) >= traits(dtype).least_normal)
          own = std::min(own, bound[index] / spacing(value[index], dtype));
      }
      return own;
    };
    for (const double own : map_blocks(size(), tightest_of)) tightest = std::min(tightest, own);
    widest_ulps = promised > 0 ? std::max(promised, tightest) : std::max(kUsualWidest, 4 * tightest);
  }

  static void fields(auto& self, auto& io) {
    io(self.dtype, self.value, self.bound, self.fixed_point, self.widest_ulps, self.typical_bound);
  }
};

struct ErrorSummary {
  double max_abs = 0;
  double max_ulp = 0;
  double bound_used = 0;

  void merge(const ErrorSummary& other) {
    max_abs = std::max(max_abs, other.max_abs);
    max_ulp = std::max(max_ulp, other.max_ulp);
    bound_used = std::max(bound_used, other.bound_used);
  }

  static void fields(auto& self, auto& io) { io(self.max_abs, self.max_ulp, self.bound_used); }
};

// Where a value lies from the true one. Each side is next to its opposite.
enum class Side : std::uint8_t { toward_zero, away_from_zero, below, above };

// What shows only in an output's errors together.
struct ErrorStatistics {
  // A bit for each Side on which some element lies further off than rounding to nearest can put it.
  std::uint8_t sides = 0;
  // The mean square of the errors, in units of the typical bounds.
  double variance = 0;

  bool has(Side side) const { return (sides >> static_cast<unsigned>(side) & 1U) != 0; }
  void add(Side side) { sides |= 1U << static_cast<unsigned>(side); }
  void merge(const ErrorStatistics& other) {
    sides |= other.sides;
    variance = std::max(variance, other.variance);
  }

  static void fields(auto& self, auto& io) { io(self.sides, self.variance); }
};

// Whether the last rounding alone is to blame for a distance well over half a step. What the bound allows
// for earlier steps may have a steady sign, as in a polynomial, so it must be small beside a step.
inline bool is_misrounded(double distance, double expected, double bound, DType type) {
  const double step = spacing(expected, type);
  if (distance <= 0.75 * step || !is_float(type) || std::abs(expected) < 2 * traits(type).least_normal)
    return false;
  const double earlier = std::max(0.0, bound - traits(type).epsilon * std::abs(expected));
  return earlier <= step / 2 && distance > 0.75 * step + earlier / 2;
}

inline double variance_of(const std::byte* actual, std::int64_t count, const Expected& expected) {
  double squares = 0;
  std::int64_t counted = 0;
  for (std::int64_t index = 0; index < std::min<std::int64_t>(count, std::ssize(expected.typical_bound));
       ++index) {
    const double bound = expected.typical_bound[index];
    const double error = (load_element(actual, index, expected.dtype) - expected.value[index]) / bound;
    if (!std::isfinite(error) || bound == kInfinity ||
        std::abs(expected.value[index]) > traits(expected.dtype).highest)
      continue;
    squares += error * error;
    ++counted;
  }
  return counted > 0 ? squares / static_cast<double>(counted) : 0;
}

struct Comparison {
  std::int64_t wrong = 0;
  std::int64_t first_wrong = -1;
  ErrorSummary error;
  ErrorStatistics statistics;

  // Adds the comparison of the elements from `first` on.
  void append(const Comparison& next, std::int64_t first) {
    if (wrong == 0 && next.wrong > 0) first_wrong = first + next.first_wrong;
    wrong += next.wrong;
    error.merge(next.error);
    statistics.merge(next.statistics);
  }
};

inline Comparison compare_block(const std::byte* actual, Interval block, const Expected& expected) {
  Comparison result;
  const double highest = traits(expected.dtype).highest;
  for (std::int64_t index = block.begin; index < block.end; ++index) {
    const double value = load_element(actual, index, expected.dtype);
    const double wanted = expected.value[index];
    if (value == wanted || expected.is_fixed_point(index, value)) continue;
    const double bound = expected.bound[index];
    if (!is_acceptable(value, wanted, bound, expected.dtype) && result.wrong++ == 0) {
      result.first_wrong = index;
    }
    const double distance = std::abs(value - wanted);
    if (!std::isfinite(distance) || bound == kInfinity || std::abs(wanted) > highest) continue;
    const bool is_flushed = value == 0 && distance < traits(expected.dtype).least_normal;
    result.error.merge(
        {distance, is_flushed ? 0 : distance / expected.ulp(index), bound > 0 ? distance / bound : 0});
    if (!is_misrounded(distance, wanted, bound, expected.dtype)) continue;
    result.statistics.add(std::abs(value) < std::abs(wanted) ? Side::toward_zero : Side::away_from_zero);
    result.statistics.add(value < wanted ? Side::below : Side::above);
  }
  return result;
}

// Compares `count` dense elements with the first `count` expected ones.
inline Comparison compare(const std::byte* actual, std::int64_t count, const Expected& expected) {
  Comparison result;
  for (const Comparison& own :
       map_blocks(count, [&](Interval block) { return compare_block(actual, block, expected); }))
    result.append(own, 0);
  result.statistics.variance = variance_of(actual, count, expected);
  return result;
}

}  // namespace fuselab
