#include "harness/cli/baseline.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

constexpr int kFurtherMeasurements = 2;

}  // namespace

void Baseline::keep_only(const std::function<bool(const DeviceRecord&, const Result&)>& is_asked_for) {
  std::erase_if(run_.results,
                [&](const Result& result) { return !is_asked_for(run_.device_of(result), result); });
  std::erase_if(run_.devices, [&](const DeviceRecord& device) {
    return std::ranges::count(run_.results, device.id, &Result::device) == 0;
  });
}

void Baseline::measure_suspects(const RunRecord& run, const DeviceRecord& device, Recorder& recorder,
                                const std::function<void()>& measure) const {
  for (int round = 0; round < kFurtherMeasurements && !device.emulated; ++round) {
    Names suspects;
    for (const TimedPair& pair : compare_runs(run_, run, threshold_).timed) {
      if (pair.speed == Speed::slower && pair.after->device == device.id) suspects.push_back(pair.after->id);
    }
    if (suspects.empty()) return;
    recorder.say(fmt::format("Measuring again {} that may be slower than the baseline",
                             counted(std::ssize(suspects), "variant")));
    for (const std::string& id : suspects) recorder.forget_timing(id);
    measure();
  }
}

bool Baseline::report(const RunRecord& run) const {
  const RunComparison comparison = compare_runs(run_, run, threshold_);
  print_line("\nBeside " + run_.file.string());
  print_comparison(comparison, false);
  return comparison.is_regression();
}

}  // namespace fuselab
