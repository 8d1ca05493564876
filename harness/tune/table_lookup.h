// A tuning table, written by `fuselab table`. It needs C++11 and nothing else.
//
//   auto choice = fuselab_table::lookup("opencl:NVIDIA H200", "elementwise/add/f32/relu", {1, 56, 56, 24});
//   if (choice.match != fuselab_table::Match::none) launch(choice.kernel, choice.number("vec_size"));
//
// A source file sees the entries of all the tables that it includes.
#ifndef FUSELAB_TABLE_LOOKUP_V4
#define FUSELAB_TABLE_LOOKUP_V4

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace fuselab_table {
// The number grows when a type changes, so that headers of different releases can share a program.
inline namespace v4 {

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
  bool (*is_valid_for)(const Shape& extents, bool other_quantization);
  // The keys of the devices on which it has failed.
  std::vector<std::string> failed_on;
};

// A case, taken apart into what an entry must share with it and what may differ.
struct Key {
  std::string kind;
  // The shape, and then the output channels or the shape of the right-hand side.
  Shape extents;
  std::string quantization;
};

// `id` is a case's id without its shape.
inline Key key_of(const std::string& id, const Shape& shape) {
  Key key{"", shape, ""};
  for (std::size_t begin = 0, end = 0; begin < id.size(); begin = end + 1) {
    end = std::min(id.find_first_of("/,", begin), id.size());
    const std::string part = id.substr(begin, end - begin);
    const std::string name = part.substr(0, part.find('=') + 1);
    if (name == "quantization=") {
      key.quantization = part;
    } else if ((name == "out_channels=" || name == "rhs_shape=") && part[name.size()] != '0' &&
               part.find_first_not_of("0123456789x", name.size()) == std::string::npos) {
      for (std::size_t at = name.size() - 1; at != std::string::npos; at = part.find('x', at + 1)) {
        key.extents.push_back(std::strtoll(&part[at + 1], nullptr, 10));
        key.kind += name;
      }
    } else if (name != "inputs=") {
      key.kind += part + "/";
    }
  }
  return key;
}

struct Entry {
  std::string device;
  std::string backend;
  std::string driver;
  bool from_counts;
  Key key;
  Variant best;
  Variant fallback;
};

// The newest come first.
using Entries = std::vector<Entry>;

// The factor by which the extents that are larger have grown together, or the others have shrunk, whichever
// is more.
inline double distance(const Shape& one, const Shape& other) {
  if (one.size() != other.size()) return HUGE_VAL;
  double of_one = 1;
  double of_other = 1;
  double of_larger = 1;
  for (std::size_t axis = 0; axis < one.size(); ++axis) {
    of_one *= static_cast<double>(one[axis]);
    of_other *= static_cast<double>(other[axis]);
    of_larger *= static_cast<double>(std::max(one[axis], other[axis]));
  }
  return of_larger / std::min(of_one, of_other);
}

// A variant that a caller may have, if it is valid for the extents.
struct Offer {
  const Entry* entry;
  const Variant* variant;
  bool stale;
  bool other_device;
  bool other_quantization;

  bool is_fallback() const { return variant == &entry->fallback; }
  Match match(const Shape& extents) const {
    return is_fallback() ? Match::fallback : entry->key.extents == extents ? Match::exact : Match::nearest;
  }
};

inline void add_offers(const Entry& entry, const std::string& device, const Options& options,
                       bool other_quantization, std::vector<Offer>& offers) {
  const auto add = [&](const Variant& variant, bool stale) {
    if (variant.kernel != nullptr && variant.is_accepted(options) &&
        std::count(variant.failed_on.begin(), variant.failed_on.end(), device) == 0)
      offers.push_back({&entry, &variant, stale, entry.device != device, other_quantization});
  };
  const bool is_own = entry.device == device && entry.from_counts == options.emulated;
  if (is_own) add(entry.best, !options.driver.empty() && options.driver != entry.driver);
  // A default owes nothing to a measurement, so it serves any device that can run it.
  if (is_own || (entry.fallback.features.empty() && device.find(entry.backend + ":") != std::string::npos))
    add(entry.fallback, false);
}

// Null if none serves.
template <typename Serves>
const Offer* best_offer(const std::vector<Offer>& offers, const Shape& extents, const Serves& serves) {
  const Offer* best = nullptr;
  std::tuple<Match, bool, bool, double, bool> best_rank;
  for (const Offer& offer : offers) {
    if (best != nullptr && offer.is_fallback() && !best->is_fallback()) continue;
    const double apart = distance(offer.entry->key.extents, extents);
    const Match match = offer.is_fallback() ? Match::fallback : apart == 1 ? Match::exact : Match::nearest;
    const auto rank =
        std::make_tuple(match, offer.stale, offer.other_device, apart, offer.other_quantization);
    if ((best != nullptr && rank >= best_rank) || !serves(offer)) continue;
    best = &offer;
    best_rank = rank;
  }
  return best;
}

inline Choice choose(const std::vector<const Entries*>& tables, const std::string& device, const Key& key,
                     const Options& options) {
  std::vector<Offer> offers;
  for (const Entries* table : tables) {
    for (const Entry& entry : *table) {
      if (entry.key.kind == key.kind && entry.key.extents.size() == key.extents.size())
        add_offers(entry, device, options, entry.key.quantization != key.quantization, offers);
    }
  }
  const Offer* best = best_offer(offers, key.extents, [&](const Offer& offer) {
    return (offer.entry->key.extents == key.extents && !offer.other_quantization) ||
           offer.variant->is_valid_for(key.extents, offer.other_quantization);
  });
  Choice choice;
  if (best == nullptr) return choice;
  choice.match = best->match(key.extents);
  choice.kernel = best->variant->kernel;
  choice.parameters = best->variant->parameters;
  choice.source_hash = best->variant->source_hash;
  choice.stale = best->stale;
  choice.features = best->variant->features;
  choice.allowances = best->variant->allowances;
  return choice;
}

}  // namespace detail
}  // namespace v4
}  // namespace fuselab_table

#endif  // FUSELAB_TABLE_LOOKUP_V4
