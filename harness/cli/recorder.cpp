#include "harness/cli/recorder.h"

#include <fmt/format.h>

#include "harness/cli/summary.h"

namespace fuselab {

Recorder::Recorder(RunRecord& run, ResultsFile& file, const std::vector<KnownFailure>& known,
                   Reproduce reproduce, double work)
    : run_(run), file_(file), known_(known), reproduce_(std::move(reproduce)), bar_(work) {
  for (Result& result : run.results) {
    if (is_failure(result.status)) {
      Json object = result.json();
      mark_known(object, run.device_of(result));
      result = to_result(std::move(object));
    }
    results_[{result.device, result.id}] = &result;
    cases_[{result.device, result.case_id}].push_back(&result);
  }
}

void Recorder::mark_known(Json& result, const DeviceRecord& device) const {
  result.erase("known_failure");
  const auto known = std::ranges::find_if(
      known_, [&](const KnownFailure& entry) { return entry.covers(result["id"], device); });
  if (known != known_.end()) result["known_failure"] = known->reason;
}

void Recorder::begin(const DeviceRecord& device, std::string conditions) {
  device_ = &device;
  conditions_ = std::move(conditions);
  if (!bar_.visible()) print_line(fmt::format("{}: {}", device.id, device.name));
  advance("starting", 0);
}

void Recorder::say(const std::string& line) const {
  bar_.clear();
  print_line(line);
}

void Recorder::forget_timing(const std::string& id) { results_.at({device_->id, id})->timing.reset(); }

void Recorder::advance(std::string_view stage, double variants) {
  const std::scoped_lock lock(mutex_);
  bar_.advance(fmt::format("{} on {}", stage, device_->id), variants);
}

void Recorder::record(const Evaluation& evaluation) {
  record_json(result_json(evaluation, device_->id), &evaluation.c);
}

void Recorder::record_json(Json object, const Case* c) {
  object["device"] = device_->id;
  object["conditions"] = conditions_;
  if (object.contains("fault") && object["status"] != name_of(Status::skipped)) {
    const std::string command = reproduce_(object, c);
    object["fault"]["reproduce"] = command;
    object["reproduce"] = command;
    mark_known(object, *device_);
  }
  Result result = to_result(std::move(object));
  const std::scoped_lock lock(mutex_);
  file_.append(result);
  Result*& kept = results_[{result.device, result.id}];
  if (kept == nullptr) {
    kept = &run_.results.emplace_back();
    cases_[{result.device, result.case_id}].push_back(kept);
  }
  *kept = std::move(result);
}

void Recorder::case_done(const std::string& case_id) {
  const std::scoped_lock lock(mutex_);
  if (!bar_.visible() && done_.emplace(device_->id, case_id).second)
    print_line(fmt::format("  {}: {}", case_id, tally(cases_[{device_->id, case_id}])));
}

const Result* Recorder::earlier(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = results_.find({device_->id, id});
  return found == results_.end() ? nullptr : found->second;
}

}  // namespace fuselab
