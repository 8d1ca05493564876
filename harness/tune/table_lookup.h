// A tuning table, written by `fuselab table`. It needs C++11 and nothing else.
//
//   auto choice = fuselab_table::lookup("opencl:NVIDIA H200", "elementwise/add/f32/relu", {1, 56, 56, 24});
//   if (choice.match != fuselab_table::Match::none) launch(choice.kernel, choice.number("vec_size"));
//
// A source file sees the entries of all the tables that it includes.
#ifndef FUSELAB_TABLE_LOOKUP_V3
#define FUSELAB_TABLE_LOOKUP_V3

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace fuselab_table {
// The number grows when a type changes, so that headers of different releases can share a program.
inline namespace v3 {

using Shape = std::vector<std::int64_t>;

enum class Match : std::uint8_t { none, exact, nearest, fallback };

struct Choice {
  Match match = Match::none;
  std::string kernel;
  // Each value as text; number() gives it as a number.
  std::map<std::string, std::string> parameters;
  // Of the manifest and the source that were measured.
  std::string source_hash;
  // It was measured with another driver than the one asked for.
  bool stale = false;
  // What the kernel needs of the device, and the manifest's allowances as JSON.
  std::vector<std::string> features;
  std::string allowances;

  double number(const std::string& name) const { return std::atof(parameters.at(name).c_str()); }
};

struct Options {
  // As `fuselab devices` prints it; empty for any.
  std::string driver;
  // The device is itself an emulator. Choices made from instruction counts are served only then.
  bool emulated = false;

  // A kernel that was checked under an allowance is served only to a caller who accepts it here.
  bool half_arithmetic = false;
  bool half_sums = false;
  bool relaxed_accuracy = false;
  // The loosest contract on accuracy that the caller accepts.
  double accuracy_ulp = 0;
  double accuracy_abs = 0;
  // The caller's tensors have the padding that Choice::allowances describes.
  bool padding = false;
  // And likewise the layouts.
  bool layouts = false;
  // The caller's inputs lie between these.
  double lowest_input = -HUGE_VAL;
  double highest_input = HUGE_VAL;
  // Narrower limits for single tensors, by name: the lowest value and the highest.
  std::map<std::string, std::pair<double, double>> ranges{};
};

namespace detail {

inline bool lies_within(const Options& options, const std::string& tensor, double low, double high) {
  const auto own = options.ranges.find(tensor);
  const bool has_own = own != options.ranges.end();
  return (options.lowest_input >= low || (has_own && own->second.first >= low)) &&
         (options.highest_input <= high || (has_own && own->second.second <= high));
}

struct Variant {
  // Null where an entry has no default.
  const char* kernel;
  std::map<std::string, std::string> parameters;
  const char* source_hash;
  std::vector<std::string> features;
  const char* allowances;
  bool (*is_accepted)(const Options&);
  bool (*is_valid_for)(const Shape&);
  // The keys of the devices on which it has failed.
  std::vector<std::string> failed_on;
};

struct Entry {
  std::string device;
  std::string backend;
  std::string driver;
  bool from_counts;
  std::string kind;
  Shape shape;
  Variant best;
  Variant fallback;
};

// The newest come first.
using Entries = std::vector<Entry>;

// In doublings: of the whole size, and of each extent.
inline double distance(const Shape& one, const Shape& other) {
  if (one.size() != other.size()) return HUGE_VAL;
  double of_size = 0;
  double of_extents = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis) {
    const double doublings = log2(static_cast<double>(one[axis]) / static_cast<double>(other[axis]));
    of_size += doublings;
    of_extents += fabs(doublings);
  }
  return fabs(of_size) + of_extents;
}

// Also tells which entry it came from.
inline Choice choose(const std::vector<const Entries*>& tables, const std::string& device,
                     const std::string& kind, const Shape& shape, const Options& options,
                     const Entry** chosen = nullptr) {
  Choice choice;
  std::vector<double> best_rank;
  const auto offer = [&](const Entry& entry, const Variant& variant, Match match) {
    if (variant.kernel == nullptr || !variant.is_accepted(options) ||
        (entry.shape != shape && !variant.is_valid_for(shape)) ||
        std::count(variant.failed_on.begin(), variant.failed_on.end(), device) > 0)
      return;
    const bool stale = match != Match::fallback && !options.driver.empty() && options.driver != entry.driver;
    const std::vector<double> rank{static_cast<double>(match), stale ? 1.0 : 0.0,
                                   entry.device == device ? 0.0 : 1.0, distance(entry.shape, shape)};
    if (!best_rank.empty() && rank >= best_rank) return;
    best_rank = rank;
    choice.match = match;
    choice.kernel = variant.kernel;
    choice.parameters = variant.parameters;
    choice.source_hash = variant.source_hash;
    choice.stale = stale;
    choice.features = variant.features;
    choice.allowances = variant.allowances;
    if (chosen != nullptr) *chosen = &entry;
  };
  for (const Entries* table : tables) {
    for (const Entry& entry : *table) {
      if (entry.kind != kind || entry.shape.size() != shape.size()) continue;
      const bool is_own = entry.device == device && entry.from_counts == options.emulated;
      if (is_own) offer(entry, entry.best, entry.shape == shape ? Match::exact : Match::nearest);
      // A default owes nothing to a measurement, so it serves any device that can run it.
      if (is_own ||
          (entry.fallback.features.empty() && device.find(entry.backend + ":") != std::string::npos))
        offer(entry, entry.fallback, Match::fallback);
    }
  }
  return choice;
}

}  // namespace detail
}  // namespace v3
}  // namespace fuselab_table

#endif  // FUSELAB_TABLE_LOOKUP_V3
