#pragma once

#include "harness/results/report/steps.h"
#include "harness/results/run_record.h"

namespace fuselab {

// What the page shows of many runs: each case's history, and all of its newest results. It keeps no
// more than that, so that a year of runs fits.
class Digest {
 public:
  // In any order; runs that started together are ordered by `position`.
  void add(const RunRecord& run, std::size_t position);
  Json json() const;

 private:
  using Moment = std::pair<Timestamp, std::size_t>;

  struct Best {
    Level level;
    std::size_t variant = 0;
  };
  struct Newest {
    Moment run;
    std::vector<Result> results;
  };
  struct CaseDigest {
    std::map<Moment, Best> history;
    Newest checked;
    Newest timed;
  };
  // The device's key, whether its costs are counts, and the case's id.
  using CaseKey = std::tuple<std::string, bool, std::string>;

  Json case_json(const CaseKey& key, const CaseDigest& c,
                 const std::map<Moment, std::size_t>& run_numbers) const;

  std::map<Moment, Json> runs_;
  std::map<CaseKey, CaseDigest> cases_;
  std::map<std::string, std::size_t> variant_numbers_;
};

// One page that needs no network and no other file.
std::string report_page(const Digest& digest);

}  // namespace fuselab
