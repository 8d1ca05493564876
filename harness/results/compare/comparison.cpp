#include "harness/results/compare/comparison.h"

#include <fmt/format.h>

#include <set>

#include "harness/results/compare/verdicts.h"
#include "harness/results/winners.h"

namespace fuselab {
namespace {

constexpr double kUsualThreshold = 0.05;

// What one run has on one device.
struct Side {
  Side(const RunRecord& run, const DeviceRecord* record) : device(record) {
    if (record == nullptr) return;
    for (const Result& result : run.results) {
      if (result.device != record->id || result.status == Status::skipped) continue;
      results.push_back(&result);
      by_key[result.key()] = &result;
      cases.insert(result.case_id);
      if (is_failure(result.status)) failed_cases.insert(result.case_id);
    }
    for (const Result* winner : winners_of(run)) {
      if (winner->device == record->id) winners[winner->case_id] = winner;
    }
  }

  const Result* find(const Result& like) const {
    const auto found = by_key.find(like.key());
    return found == by_key.end() ? nullptr : found->second;
  }

  const DeviceRecord* device;
  std::vector<const Result*> results;
  std::map<std::string, const Result*> by_key;
  std::set<std::string_view> cases;
  std::set<std::string_view> failed_cases;
  std::map<std::string_view, const Result*> winners;
};

using DevicePair = std::array<const DeviceRecord*, 2>;

// By key. Where each run has just one other device of a back end, those two are compared, with a warning.
std::vector<DevicePair> pair_devices(const RunRecord& before, const RunRecord& after, Names& warnings) {
  std::vector<DevicePair> pairs;
  std::map<std::string, std::array<std::vector<const DeviceRecord*>, 2>> unmatched;
  std::set<const DeviceRecord*> taken;
  for (const DeviceRecord& device : before.devices) {
    const auto found = std::ranges::find_if(after.devices, [&](const DeviceRecord& other) {
      return other.key == device.key && !taken.contains(&other);
    });
    if (found == after.devices.end()) {
      unmatched[device.backend][0].push_back(&device);
      continue;
    }
    taken.insert(&*found);
    pairs.push_back({&device, &*found});
    if (device.driver != found->driver)
      warnings.push_back(
          fmt::format("the driver of {} was {}, and is now {}", device.key, device.driver, found->driver));
  }
  for (const DeviceRecord& device : after.devices) {
    if (!taken.contains(&device)) unmatched[device.backend][1].push_back(&device);
  }
  for (const auto& [backend, sides] : unmatched) {
    if (sides[0].size() == 1 && sides[1].size() == 1) {
      pairs.push_back({sides[0].front(), sides[1].front()});
      warnings.push_back(fmt::format("the devices differ: {} is compared with {}", sides[0].front()->key,
                                     sides[1].front()->key));
      continue;
    }
    for (const DeviceRecord* device : sides[0]) pairs.push_back({device, nullptr});
    for (const DeviceRecord* device : sides[1]) pairs.push_back({nullptr, device});
    for (const DeviceRecord* device : sides[0])
      warnings.push_back("only the base run has the device " + device->key);
    for (const DeviceRecord* device : sides[1])
      warnings.push_back("only the new run has the device " + device->key);
  }
  return pairs;
}

class DeviceComparison {
 public:
  DeviceComparison(const RunRecord& before, const RunRecord& after, const DevicePair& devices,
                   RunComparison& found)
      : before_(before, devices[0]),
        after_(after, devices[1]),
        key_(devices[devices[1] != nullptr ? 1 : 0]->key),
        is_tuning_(before.command == RunKind::tune || after.command == RunKind::tune),
        found_(found) {}

  void note_what_vanished() {
    for (const std::string_view id : before_.cases) {
      if (!after_.cases.contains(id)) found_.vanished_cases.push_back({key_, std::string(id), ""});
    }
    for (const Result* result : before_.results) {
      // Two searches need not try the same variants.
      if (!is_tuning_ && after_.cases.contains(result->case_id) && after_.find(*result) == nullptr)
        found_.vanished_variants.push_back({key_, result->id, ""});
    }
  }

  void note_failures_and_errors() {
    for (const Result* now : after_.results) {
      const Result* then = before_.find(*now);
      found_.matched += then != nullptr ? 1 : 0;
      // A search may meet a faulty variant that the last one passed by.
      const bool is_new = then != nullptr ? then->status == Status::pass
                                          : !is_tuning_ || !after_.winners.contains(now->case_id);
      if (is_failure(now->status) && is_new && !now->known_failure) {
        found_.new_failures.push_back({key_, now->id,
                                       fmt::format("{} ({}): {}", name_of(now->status),
                                                   name_of(now->fault->kind), now->fault->headline())});
      }
      if (then == nullptr || then->status != Status::pass || now->status != Status::pass ||
          now->input_sets > then->input_sets)
        continue;
      const ErrorSummary& old = then->error;
      if (now->error.bound_used > 1.5 * old.bound_used + 0.02 ||
          (now->error.max_ulp > 2 * old.max_ulp + 1 && now->error.max_abs > 2 * old.max_abs)) {
        found_.grown_errors.push_back(
            {key_, now->id,
             fmt::format("from {:.0f}% of its bound to {:.0f}%, and from {:.3g} ULP to {:.3g}",
                         100 * old.bound_used, 100 * now->error.bound_used, old.max_ulp,
                         now->error.max_ulp)});
      }
    }
  }

  // Variants meet their own earlier times. Where a case's old winner has gone, as after a search, a renaming
  // or a change of parameters, the new winner meets it.
  std::vector<TimedPair> timed_pairs() {
    std::vector<TimedPair> pairs;
    std::set<const Result*> compared;
    const auto add = [&](const Result* then, const Result* now, const std::string& id) {
      const bool is_changed = (then->id != now->id && then->key() != now->key()) ||
                              then->variant.source_hash != now->variant.source_hash ||
                              before_.device->driver != after_.device->driver ||
                              before_.device->compiler != after_.device->compiler;
      pairs.push_back({then, now, key_, id, is_changed, !now->variant.source_hash.empty()});
      compared.insert(then);
    };
    for (const Result* now : after_.results) {
      const Result* then = is_tuning_ || !now->timing ? nullptr : before_.find(*now);
      if (then != nullptr && then->timing) add(then, now, now->id);
    }
    for (const std::string_view id : after_.cases) {
      const bool was_timed = before_.winners.contains(id);
      const bool is_timed = after_.winners.contains(id);
      if (was_timed && is_timed) {
        if (!compared.contains(before_.winners.at(id)))
          add(before_.winners.at(id), after_.winners.at(id), std::string(id));
      } else if (is_timed ? before_.cases.contains(id) : was_timed && !after_.failed_cases.contains(id)) {
        found_.not_compared.push_back(
            {key_, std::string(id), fmt::format("the {} run has no time for it", is_timed ? "base" : "new")});
      }
    }
    return pairs;
  }

 private:
  Side before_;
  Side after_;
  std::string key_;
  bool is_tuning_;
  RunComparison& found_;
};

}  // namespace

std::string_view name_of(Speed speed) {
  constexpr std::array<std::string_view, 4> kNames{"slower", "faster", "inconclusive", "same"};
  return kNames.at(static_cast<std::size_t>(speed));
}

std::optional<double> read_threshold(const std::string& text) {
  if (text.empty()) return std::nullopt;
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const std::string_view unit = trim(end);
  if (end == text.c_str() || !(unit.empty() || unit == "%") || !(value >= 0 && value < 1e6))
    throw InputError("--threshold: expected a percentage such as 5%, not '" + text + "'");
  if (unit.empty() && value > 0 && value < 1)
    throw InputError(
        fmt::format("--threshold: '{}' is ambiguous; write {:g}% or {:g}%", text, value, 100 * value));
  return value / 100;
}

RunComparison compare_runs(const RunRecord& before, const RunRecord& after, std::optional<double> threshold) {
  RunComparison found;
  found.threshold = threshold.value_or(kUsualThreshold);
  for (const RunRecord* run : {&before, &after}) {
    if (!run->complete) found.warnings.push_back(run->file.string() + ": the run is incomplete");
  }
  const std::vector<DevicePair> devices = pair_devices(before, after, found.warnings);
  for (const DevicePair& pair : devices) {
    DeviceComparison device(before, after, pair, found);
    device.note_what_vanished();
    device.note_failures_and_errors();
    std::vector<TimedPair> times;
    for (TimedPair& timed : device.timed_pairs()) {
      const Timing& then = timed.before->timing.value();
      const Timing& now = timed.after->timing.value();
      if (then.counted() != now.counted()) {
        throw InputError(fmt::format(
            "the units differ: {} has {} in {}, and {} has it in {}; a count is not a time",
            before.file.string(), timed.id, name_of(then.unit), after.file.string(), name_of(now.unit)));
      }
      if (now.counted()) judge_count(timed, threshold.value_or(0));
      (now.counted() ? found.timed : times).push_back(std::move(timed));
    }
    if (times.empty()) continue;
    found.drifts[pair[1]->key] = judge_times(times, *pair[0], *pair[1], found.threshold,
                                             std::ranges::count_if(devices, [](const DevicePair& other) {
                                               return other[1] == nullptr || !other[1]->emulated;
                                             }) + (pair[1]->emulated ? 1 : 0));
    std::ranges::move(times, std::back_inserter(found.timed));
  }
  std::ranges::stable_sort(found.timed, {}, [](const TimedPair& pair) {
    return std::pair(pair.speed, -std::abs(std::log(pair.ratio.value)));
  });
  return found;
}

}  // namespace fuselab
