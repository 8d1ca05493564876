#pragma once

#include <algorithm>
#include <bit>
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
  // Without a branch, which would be mispredicted every second time.
  double sign() { return static_cast<double>(2 * whole(0, 1) - 1); }
  // Two draws in one expression would come in an order that depends on the compiler.
  double with_any_sign(double magnitude) { return sign() * magnitude; }

  // Every power of two between the two limits, which are positive and normal, is as likely as any other.
  double magnitude(double low, double high) {
    const auto exponent = [](double value) { return std::bit_cast<std::int64_t>(value) >> 52; };
    const auto floor = std::bit_cast<double>(whole(exponent(low), exponent(high)) << 52);
    return uniform(std::max(floor, low), std::min(2 * floor, high));
  }

  template <typename Values>
  auto pick(const Values& values) {
    return values[whole(0, std::ssize(values) - 1)];
  }

 private:
  std::uint64_t state_;
};

}  // namespace fuselab
