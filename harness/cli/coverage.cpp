#include "harness/cli/coverage.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// What was checked, and for what was not, the first reason given.
template <typename Key>
class Ledger {
 public:
  void note(const Key& key, const Result& result) {
    if (result.assessment.status != Status::skipped) checked_.insert(key);
    if (result.assessment.fault) reasons_.try_emplace(key, result.assessment.fault->message);
  }

  void require(const Key& key, const std::string& what, const std::string& otherwise, Names& problems) const {
    if (checked_.contains(key)) return;
    const auto reason = reasons_.find(key);
    problems.push_back(fmt::format("nothing was checked {}: {}", what,
                                   reason != reasons_.end() ? reason->second : otherwise));
  }

 private:
  std::set<Key> checked_;
  std::map<Key, std::string> reasons_;
};

}  // namespace

std::string describe_unclaimed(const PlannedCase& planned) {
  return planned.exclusions.empty() ? "there is no kernel for this operator" : join(planned.exclusions, "; ");
}

Names unchecked_work(const RunRecord& run, const std::vector<Config>& configs,
                     const std::vector<PlannedCase>& plan, bool filtered, bool devices_named) {
  Ledger<const Case*> cases;
  Ledger<const Manifest*> kernels;
  Ledger<std::string> devices;
  for (const Result& result : run.results) {
    cases.note(result.c, result);
    kernels.note(result.variant.kernel, result);
    devices.note(result.device, result);
  }
  Names problems;
  if (std::ranges::all_of(plan, &PlannedCase::filtered_out))
    return {"nothing was checked: no variant's id matches --filter"};
  std::set<const Manifest*> selected;
  for (const PlannedCase& planned : plan) {
    for (const Variant& variant : planned.variants) selected.insert(variant.kernel);
    if (planned.filtered_out) continue;
    cases.require(
        &planned.c, "for " + planned.id,
        planned.variants.empty() ? describe_unclaimed(planned) : "none of its kernels is for these devices",
        problems);
  }
  for (const Config& config : configs) {
    for (const auto& kernel : config.named_kernels) {
      const bool has_device = std::ranges::any_of(
          run.devices, [&](const DeviceRecord& record) { return record.device.backend == kernel->backend; });
      // Naming devices or a filter is how users ask for a part.
      if ((devices_named && !has_device) || (filtered && !selected.contains(kernel.get()))) continue;
      kernels.require(kernel.get(), "for " + kernel->path.string(),
                      "its `supports` and `requires` claim none of the cases", problems);
    }
  }
  for (const DeviceRecord& record : run.devices)
    devices.require(record.device.id, "on " + record.device.id, "no kernel for it claims any of the cases",
                    problems);
  return problems;
}

}  // namespace fuselab
