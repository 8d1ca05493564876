#pragma once

#include "harness/results/compare/baseline.h"
#include "harness/results/coverage.h"
#include "harness/support/statistics.h"

namespace fuselab {

enum class Speed : std::uint8_t { slower, acknowledged, faster, inconclusive, same };
std::string_view name_of(Speed speed);

// A variant that both runs have timed, or for tuning runs a case's two winners.
struct TimedPair {
  const Result* before = nullptr;
  const Result* after = nullptr;
  // The new run's key of the device.
  std::string device;
  std::string id;
  // Its source, compiler or driver is another; and whether the files say so at all.
  bool is_changed = false;
  bool is_known = true;
  std::optional<Series> history{};

  Speed speed = Speed::inconclusive;
  // New over old, with the machine's drift taken out.
  Ratio ratio{};
  // Too noisy by itself, it has the verdict of all its kernel's results together, whose ratio this is.
  std::optional<Ratio> pooled{};
  // Why it may be slower.
  std::string reason{};

  const Ratio& deciding_ratio() const { return pooled ? *pooled : ratio; }
  // As it was measured: the base's cost, or the median of the history's present level.
  double base_cost() const;
};

// Results that fail in the same way, and not as known failures.
struct FailureCause {
  // The new run's key of the device.
  std::string device;
  ResultGroup results;
  // One of them was failing before the new run.
  bool is_old = false;
  // Where the first of them began to fail, and where it last passed; empty if that is not known.
  std::string first_failing_commit{};
  std::string last_passing_commit{};
};

// Something that is not about speed.
struct Remark {
  std::string device;
  std::string id;
  std::string detail;
};

struct RunComparison {
  const Baseline* before = nullptr;
  const RunRecord* after = nullptr;
  // The least change that counts, as a share.
  double threshold = 0;
  Names warnings;
  // The worst first.
  std::vector<TimedPair> timed;
  // For each device, the factor by which unchanged kernels moved together.
  std::map<std::string, double> drifts;
  std::vector<Remark> new_failures;
  // All of the new run's, those that began with it first.
  std::vector<FailureCause> causes;
  std::vector<Remark> vanished_cases;
  std::vector<Remark> vanished_variants;
  std::vector<Remark> grown_errors;
  // Cases of both runs that only one of them has timed.
  std::vector<Remark> not_compared;
  std::size_t matched = 0;

  bool is_regression() const {
    return !new_failures.empty() || !vanished_cases.empty() ||
           std::ranges::count(timed, Speed::slower, &TimedPair::speed) > 0;
  }
  // A comparison that has left cases out, or found nothing in common, must not look like a good one.
  Exit exit() const {
    if (is_regression()) return Exit::failed;
    return not_compared.empty() && (matched > 0 || !timed.empty()) ? Exit::passed : Exit::unchecked;
  }
};

// From --threshold: "5%" and "5" mean the same. Nothing for empty text. Throws InputError.
std::optional<double> read_threshold(const std::string& text);

// Without a threshold, it is 5% for times, and any difference counts for instructions. The comparison
// points into both runs. Throws InputError where it would compare a time with a count.
RunComparison compare_runs(const Baseline& before, const RunRecord& after, std::optional<double> threshold);

}  // namespace fuselab
