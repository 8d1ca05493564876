#pragma once

#include <set>

#include "harness/results/run_record.h"

namespace fuselab {

// Variants that have failed. One that is wrong on any case is trusted on none, as long as its source and the
// device are the same.
class FailedVariants {
 public:
  FailedVariants() = default;
  // By the ids of the run's devices.
  explicit FailedVariants(const RunRecord& run);

  bool empty() const { return keys_.empty(); }
  // False if it was known.
  bool add(const std::string& device, const std::string& op, const VariantRecord& variant) {
    return keys_.insert({device, op, variant.key(), variant.source_hash}).second;
  }
  bool has(const std::string& device, const std::string& op, const VariantRecord& variant) const {
    return !keys_.empty() && keys_.contains({device, op, variant.key(), variant.source_hash});
  }

 private:
  std::set<std::array<std::string, 4>> keys_;
};

// Whether the result has passed the whole gate and has a cost that counts. A search checks its other
// candidates only briefly.
bool may_win(const RunRecord& run, const Result& result);

// For each case on each device, in the file's order: the best that may win and has failed nowhere.
std::vector<const Result*> winners_of(const RunRecord& run);

}  // namespace fuselab
