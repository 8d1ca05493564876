#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "harness/results/winners.h"

namespace fuselab {

// Keeps a run's results as they come. Any thread may use it.
class ResultStore {
 public:
  // `run` may hold the results of a run that is resumed. `on_record` completes each new one, and may save it.
  ResultStore(RunRecord& run, std::function<void(Result&)> on_record);

  // It replaces what was recorded for this variant, case and device before.
  void record(Result result);
  // By Result::key; null if there is none.
  Result* find(const std::string& device, const std::string& key);
  std::vector<const Result*> of_case(const std::string& device, const std::string& case_id);
  bool has_failures();
  bool has_failed(const std::string& device, const std::string& op, const VariantRecord& variant);

 private:
  RunRecord& run_;
  std::function<void(Result&)> on_record_;
  FailedVariants failed_;
  std::unordered_map<std::string, Result*> by_key_;
  std::unordered_map<std::string, std::vector<const Result*>> by_case_;
  std::mutex mutex_;
};

}  // namespace fuselab
