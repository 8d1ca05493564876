#pragma once

#include "harness/results/compare/failures.h"
#include "harness/results/compare/steps.h"

namespace fuselab {

// What the page shows of many runs: each case's history, and all of its newest results. It keeps no
// more than that, so that a year of runs fits.
class Digest {
 public:
  // In any order; runs that started together are ordered by `position`.
  void add(const RunRecord& run, std::size_t position);
  Json json() const;

 private:
  // Runs with the same device key, command and configs are alike.
  using Work = std::tuple<std::string, RunKind, Names>;

  struct Best {
    Level level;
    std::size_t variant = 0;
  };
  struct Newest {
    Moment run;
    std::vector<Result> results;
    Work work{};
  };
  struct CaseDigest {
    std::map<Moment, Best> history;
    // The number of variants that failed in a run, if any did.
    std::map<Moment, std::size_t> failures;
    // By Result::key.
    std::map<std::string, FailureOnset> onsets;
    Newest checked;
    Newest timed;
  };
  // The device's key, whether its costs are counts, and the case's id.
  using CaseKey = std::tuple<std::string, bool, std::string>;

  struct Numbers;

  void add_cases(const RunRecord& run, const Moment& moment);
  Json case_json(const CaseKey& key, const CaseDigest& c, Numbers& numbers) const;

  std::map<Moment, Json> runs_;
  std::map<CaseKey, CaseDigest> cases_;
  std::map<Work, Moment> last_complete_;
  // The newest report on each model and device.
  std::map<Work, std::pair<Moment, Json>> models_;
  std::map<std::string, std::size_t> variant_numbers_;
};

// One page that needs no network and no other file.
std::string report_page(const Digest& digest);

}  // namespace fuselab
