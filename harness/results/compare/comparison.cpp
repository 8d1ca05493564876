#include "harness/results/compare/comparison.h"

#include <fmt/format.h>

#include <set>

#include "harness/results/compare/acknowledged.h"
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
  DeviceComparison(const Baseline& before, const RunRecord& after, const DevicePair& devices,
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

  void note_causes() {
    const auto cause_of = [&](const Result& result) {
      const bool counts = after_.device != nullptr && result.device == after_.device->id &&
                          is_failure(result.status) && !result.known_failure;
      return counts ? std::optional(result.fault_signature()) : std::nullopt;
    };
    const Baseline& history = *found_.before;
    for (const ResultGroup& group : grouped(found_.after->results, cause_of)) {
      const auto onset_of = [&](const Result* result) {
        return history.onset_of(before_.device != nullptr ? before_.device->key : key_, *result);
      };
      const FailureOnset earliest = onset_of(std::ranges::min(group, {}, [&](const Result* result) {
        const FailureOnset onset = onset_of(result);
        return std::tuple(!onset.first_failure(), onset.first_failure(), !onset.last_pass());
      }));
      const std::optional<Moment> first = earliest.first_failure();
      found_.causes.push_back({key_, group, first.has_value(),
                               first ? history.commit_of(*first) : found_.after->commit,
                               earliest.last_pass() ? history.commit_of(*earliest.last_pass()) : ""});
    }
  }

  // An entry counts only until the baseline has a time that was taken under it. Otherwise one that is left in
  // the file would excuse the next slowdown too.
  void acknowledge(TimedPair& pair, std::set<std::string>& warnings) const {
    if (pair.speed != Speed::slower) return;
    Names objections;
    for (const Acknowledgement& entry : found_.after->acknowledged) {
      if (!is_about(entry, *pair.after, *after_.device)) continue;
      if (std::ranges::count(found_.before->acknowledged_for(before_.device->key, *pair.before), entry) > 0) {
        objections.push_back(fmt::format("the baseline already includes the slowdown '{}'", entry.reason));
      } else if (pair.deciding_ratio().value > 1 + entry.up_to) {
        objections.push_back(fmt::format("the slowdown '{}' is acknowledged only up to {:g}%", entry.reason,
                                         100 * entry.up_to));
      } else {
        pair.speed = Speed::acknowledged;
        pair.reason = entry.reason;
        return;
      }
    }
    warnings.insert(objections.begin(), objections.end());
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
      if (!now->timing.value().counted())
        pairs.back().history =
            found_.before->series_of(before_.device->key, *then, *now, *after_.device, is_changed);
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

// An entry with a slip in its id would otherwise do nothing, and not say why.
void warn_of_stray_entries(const RunRecord& run, std::set<std::string>& warnings) {
  for (const Acknowledgement& entry : run.acknowledged) {
    if (std::ranges::none_of(run.results, [&](const Result& result) {
          return is_about(entry, result, run.device_of(result));
        }))
      warnings.insert(fmt::format("the slowdown '{}' names no result: none matches '{}' on '{}'",
                                  entry.reason, entry.id, entry.device));
  }
}

}  // namespace

double TimedPair::base_cost() const {
  if (!history) return static_cast<double>(before->timing.value().median);
  std::vector<double> costs;
  for (const Level& level : std::span(history->levels).subspan(history->present)) costs.push_back(level.cost);
  return quantile(std::move(costs), 0.5);
}

std::string_view name_of(Speed speed) {
  constexpr std::array<std::string_view, 5> kNames{"slower", "acknowledged", "faster", "inconclusive",
                                                   "same"};
  return kNames.at(static_cast<std::size_t>(speed));
}

std::optional<double> read_threshold(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(read_percentage(text, "--threshold"));
}

RunComparison compare_runs(const Baseline& before, const RunRecord& after, std::optional<double> threshold) {
  RunComparison found;
  found.before = &before;
  found.after = &after;
  found.threshold = threshold.value_or(kUsualThreshold);
  for (const RunRecord* run : std::array<const RunRecord*, 2>{&before, &after}) {
    if (!run->complete) found.warnings.push_back(run->file.string() + ": the run is incomplete");
  }
  const std::vector<DevicePair> devices = pair_devices(before, after, found.warnings);
  std::set<std::string> of_entries;
  for (const DevicePair& pair : devices) {
    DeviceComparison device(before, after, pair, found);
    device.note_what_vanished();
    device.note_failures_and_errors();
    device.note_causes();
    const std::size_t first = found.timed.size();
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
    if (!times.empty()) {
      found.drifts[pair[1]->key] = judge_times(times, *pair[0], *pair[1], found.threshold,
                                               std::ranges::count_if(devices, [](const DevicePair& other) {
                                                 return other[1] == nullptr || !other[1]->emulated;
                                               }) + (pair[1]->emulated ? 1 : 0));
    }
    std::ranges::move(times, std::back_inserter(found.timed));
    for (TimedPair& timed : std::span(found.timed).subspan(first)) device.acknowledge(timed, of_entries);
  }
  if (std::ranges::count(found.timed, Speed::slower, &TimedPair::speed) > 0)
    warn_of_stray_entries(after, of_entries);
  found.warnings.insert(found.warnings.end(), of_entries.begin(), of_entries.end());
  std::ranges::stable_sort(found.causes, {}, &FailureCause::is_old);
  std::ranges::stable_sort(found.timed, {}, [](const TimedPair& pair) {
    return std::pair(pair.speed, -std::abs(std::log(pair.ratio.value)));
  });
  return found;
}

}  // namespace fuselab
