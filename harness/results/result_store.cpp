#include "harness/results/result_store.h"

namespace fuselab {

ResultStore::ResultStore(RunRecord& run, std::function<void(Result&)> on_record)
    : run_(run), on_record_(std::move(on_record)), failed_(run) {
  for (Result& result : run.results) {
    by_key_[result.device + result.key()] = &result;
    by_case_[result.device + result.case_id].push_back(&result);
  }
}

void ResultStore::record(Result result) {
  const std::scoped_lock lock(mutex_);
  Result*& kept = by_key_[result.device + result.key()];
  if (kept == nullptr) {
    kept = &run_.results.emplace_back();
    by_case_[result.device + result.case_id].push_back(kept);
  }
  if (is_failure(result.status)) failed_.add(result.device, result.c.op(), result.variant);
  *kept = std::move(result);
  on_record_(*kept);
}

Result* ResultStore::find(const std::string& device, const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(device + key);
  return found == by_key_.end() ? nullptr : found->second;
}

std::vector<const Result*> ResultStore::of_case(const std::string& device, const std::string& case_id) {
  const std::scoped_lock lock(mutex_);
  return by_case_[device + case_id];
}

bool ResultStore::has_failures() {
  const std::scoped_lock lock(mutex_);
  return !failed_.empty();
}

bool ResultStore::has_failed(const std::string& device, const std::string& op, const VariantRecord& variant) {
  const std::scoped_lock lock(mutex_);
  return failed_.has(device, op, variant);
}

}  // namespace fuselab
