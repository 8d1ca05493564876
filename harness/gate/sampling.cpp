#include "harness/gate/sampling.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <exception>

namespace fuselab {
namespace {

constexpr int kWarmUps = 2;

class Collector final : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(Samples& samples) : samples_(samples) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration)
        samples_.push_back(std::llround(run.real_accumulated_time * 1e9));
    }
  }

 private:
  Samples& samples_;
};

}  // namespace

Samples sample_turn(const std::function<std::int64_t()>& measure, bool is_first) {
  for (int round = 0; round < kWarmUps && is_first; ++round) measure();
  std::exception_ptr failure;
  const auto body = [&](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        state.SetIterationTime(failure ? 0 : static_cast<double>(measure()) * 1e-9);
      } catch (...) {
        failure = std::current_exception();
      }
    }
  };
  // One iteration: left to itself, the library would launch a short kernel 100,000 times.
  benchmark::RegisterBenchmark("launch", body)->UseManualTime()->Iterations(1);
  Samples samples;
  Collector collector(samples);
  benchmark::RunSpecifiedBenchmarks(&collector, "launch");
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  return samples;
}

}  // namespace fuselab
