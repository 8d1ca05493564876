// A tuning table, written by `fuselab table`. It needs C++11 and nothing else.
//
//   auto choice = fuselab_table::lookup("opencl:NVIDIA H200", "elementwise/add/f32/relu", {1, 56, 56, 24});
//   if (choice.match != fuselab_table::Match::none) launch(choice.kernel, choice.number("vec_size"));
#ifndef FUSELAB_TABLE_H
#define FUSELAB_TABLE_H

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace fuselab_table {

using Shape = std::vector<std::int64_t>;

enum class Match { none, exact, nearest, fallback };

struct Choice {
  Match match = Match::none;
  std::string kernel;
  // Each value as text; number() gives it as a number.
  std::map<std::string, std::string> parameters;
  // Of the manifest and the source that were measured.
  std::string source_hash;
  // It was measured with another driver than the one asked for.
  bool stale = false;

  double number(const std::string& name) const { return std::atof(parameters.at(name).c_str()); }
};

struct Options {
  // As `fuselab devices` prints it; empty for any.
  std::string driver;
  // The device is itself an emulator. Choices made from instruction counts are served only then.
  bool emulated = false;
};

namespace detail {

// Conditions compute as manifests do: in real numbers, with a remainder.
struct Number {
  Number(double held) : value(held) {}
  explicit operator bool() const { return value != 0 && !std::isnan(value); }
  double value;
};
#define FUSELAB_TABLE_OPERATOR(sign) \
  inline Number operator sign(Number x, Number y) { return static_cast<double>(x.value sign y.value); }
FUSELAB_TABLE_OPERATOR(+)
FUSELAB_TABLE_OPERATOR(-)
FUSELAB_TABLE_OPERATOR(*)
FUSELAB_TABLE_OPERATOR(/)
FUSELAB_TABLE_OPERATOR(<)
FUSELAB_TABLE_OPERATOR(>)
FUSELAB_TABLE_OPERATOR(<=)
FUSELAB_TABLE_OPERATOR(>=)
FUSELAB_TABLE_OPERATOR(==)
FUSELAB_TABLE_OPERATOR(!=)
#undef FUSELAB_TABLE_OPERATOR
inline Number operator%(Number x, Number y) { return std::fmod(x.value, y.value); }
inline Number operator&&(Number x, Number y) { return static_cast<bool>(x) && static_cast<bool>(y) ? 1 : 0; }
inline Number operator||(Number x, Number y) { return static_cast<bool>(x) || static_cast<bool>(y) ? 1 : 0; }
inline Number operator!(Number x) { return x.value == 0 ? 1 : 0; }
inline Number operator-(Number x) { return -x.value; }
inline Number operator+(Number x) { return x; }
inline Number floor_of(Number x) { return std::floor(x.value); }
inline Number ceil_div_of(Number x, Number y) { return std::ceil(x.value / y.value); }
inline Number min_of(Number x) { return x; }
inline Number max_of(Number x) { return x; }
template <typename... More>
Number min_of(Number x, Number y, More... more) {
  return min_of(x.value < y.value ? x : y, more...);
}
template <typename... More>
Number max_of(Number x, Number y, More... more) {
  return max_of(x.value > y.value ? x : y, more...);
}
inline Number extent(const Shape& shape, std::size_t axis) { return static_cast<double>(shape.at(axis)); }

struct Variant {
  // Null where an entry has no default.
  const char* kernel;
  std::map<std::string, std::string> parameters;
  const char* source_hash;
  bool needs_features;
  Number (*is_valid_for)(const Shape&);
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
inline const std::vector<Entry>& entries() {
  static const std::vector<Entry> all{
      // ENTRIES
  };
  return all;
}

// In doublings: of the whole size, and of each extent. The shapes have one rank.
inline double distance(const Shape& one, const Shape& other) {
  double of_size = 0;
  double of_extents = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis) {
    const double doublings = std::log2(static_cast<double>(one[axis]) / static_cast<double>(other[axis]));
    of_size += doublings;
    of_extents += std::fabs(doublings);
  }
  return std::fabs(of_size) + of_extents;
}

}  // namespace detail

// `device` is a device's key, and `kind` a case's id without its shape. Gives the variant tuned for
// this very shape; or else that of the nearest shape, if it is valid for this one; or else the default.
inline Choice lookup(const std::string& device, const std::string& kind, const Shape& shape,
                     const Options& options = Options()) {
  Choice choice;
  std::vector<double> best_rank;
  const auto offer = [&](const detail::Entry& entry, const detail::Variant& variant, Match match) {
    if (variant.kernel == nullptr ||
        (entry.shape != shape && !static_cast<bool>(variant.is_valid_for(shape))))
      return;
    const bool stale = match != Match::fallback && !options.driver.empty() && options.driver != entry.driver;
    const std::vector<double> rank{static_cast<double>(match), stale ? 1.0 : 0.0,
                                   entry.device == device ? 0.0 : 1.0, detail::distance(entry.shape, shape)};
    if (!best_rank.empty() && rank >= best_rank) return;
    best_rank = rank;
    choice.match = match;
    choice.kernel = variant.kernel;
    choice.parameters = variant.parameters;
    choice.source_hash = variant.source_hash;
    choice.stale = stale;
  };
  for (const detail::Entry& entry : detail::entries()) {
    if (entry.kind != kind || entry.shape.size() != shape.size()) continue;
    const bool is_own = entry.device == device && entry.from_counts == options.emulated;
    if (is_own) offer(entry, entry.best, entry.shape == shape ? Match::exact : Match::nearest);
    // A default owes nothing to a measurement, so it serves any device that can run it.
    if (is_own || (!entry.fallback.needs_features && device.find(entry.backend + ":") != std::string::npos))
      offer(entry, entry.fallback, Match::fallback);
  }
  return choice;
}

}  // namespace fuselab_table

#endif  // FUSELAB_TABLE_H
