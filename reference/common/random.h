#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>

namespace fuselab {

// SplitMix64. The standard distributions differ between libraries, and a seed must give the same
// inputs on every machine.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
  }

  // Both ends are included.
  std::int64_t whole(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool one_in(std::int64_t count) { return whole(1, count) == 1; }
  double sign() { return one_in(2) ? -1 : 1; }

  // Every power of two between the two positive limits is as likely as any other.
  double magnitude(double low, double high) {
    const auto exponent = static_cast<int>(whole(std::ilogb(low), std::ilogb(high)));
    const double floor = std::ldexp(1.0, exponent);
    return uniform(std::fmax(floor, low), std::fmin(2 * floor, high));
  }

  template <typename Values>
  auto pick(const Values& values) {
    return values[whole(0, std::ssize(values) - 1)];
  }

 private:
  std::uint64_t state_;
};

}  // namespace fuselab
