#pragma once

#include <array>

#include "harness/results/json_fields.h"
#include "harness/support/statistics.h"

namespace fuselab {

inline constexpr std::array<const char*, 2> kYardsticks{"compute", "memory"};

enum class Unit : std::uint8_t { ns, instructions };

inline const Names& names_of(Unit /*any*/) {
  static const Names names{"ns", "instructions"};
  return names;
}

struct Timing {
  Unit unit = Unit::ns;
  std::int64_t median = 0;
  Samples samples{};
  std::int64_t threads = 1;
  // On a CPU, for each sample: the times of the fixed work that followed it, in the order of kYardsticks.
  std::array<Samples, 2> yardsticks{};
  std::string method{};
  std::string cache{};
  // For each second, or each instruction.
  double byte_rate = 0;
  double operation_rate = 0;
  // Of the device's copy rate.
  double share = 0;
  // Of the first output.
  std::int64_t elements = 0;

  bool counted() const { return unit == Unit::instructions; }
  // The one order of costs: lower is better. A count cannot show what threads gain, so there the fewest come
  // first.
  std::pair<std::int64_t, std::int64_t> rank() const { return {counted() ? threads : 0, median}; }

  static void fields(auto& self, auto& io) {
    io("unit", self.unit, Key::required);
    io("median", self.median, Key::required);
    io("samples", self.samples);
    io("threads", self.threads);
    io("method", self.method);
    io("cache", self.cache);
    io.group("yardsticks", !self.yardsticks[0].empty(), [&](auto& inner) {
      inner(kYardsticks[0], self.yardsticks[0]);
      inner(kYardsticks[1], self.yardsticks[1]);
    });
    io(self.counted() ? "bytes_per_instruction" : "bytes_per_second", self.byte_rate);
    io(self.counted() ? "operations_per_instruction" : "operations_per_second", self.operation_rate);
    io("share_of_copy_rate", self.share);
    io("output_elements", self.elements);
  }

  void validate() {
    if (median < 1) throw std::invalid_argument("a median of 0 cannot be a time or a count");
    // They are of use only beside their samples.
    if (yardsticks[0].size() != samples.size() || yardsticks[1].size() != samples.size()) yardsticks = {};
  }
};

// Such as "12.5 us", or a bare count.
inline std::string cost_text(double cost, bool counted) {
  if (counted) return fmt::format("{:.0f}", cost);
  return cost < 1e6 ? fmt::format("{:.1f} us", cost / 1e3) : fmt::format("{:.2f} ms", cost / 1e6);
}

}  // namespace fuselab
