#include "harness/gate/sampling.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <string>

namespace fuselab {
namespace {

constexpr int kTurnsOfSlowLaunches = 5;
constexpr std::int64_t kSlowNanoseconds = 100'000'000;
constexpr std::int64_t kLongNanoseconds = 5'000'000;
// A variant has clearly lost once even its fastest sample is this much slower: after two samples, and after
// more.
constexpr double kHopelessRatio = 3;
constexpr double kLosingRatio = 1.1;

class Collector final : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(std::vector<Samples>& costs) : costs_(costs) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration && run.real_accumulated_time > 0)
        costs_.at(run.family_index).push_back(std::llround(run.real_accumulated_time * 1e9));
    }
  }

 private:
  std::vector<Samples>& costs_;
};

void enable_interleaving() {
  static std::string program = "fuselab";
  static std::string option = "--benchmark_enable_random_interleaving=true";
  std::array<char*, 2> arguments{program.data(), option.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());
}

}  // namespace

bool TimingPolicy::grants(int turn, std::int64_t median) const {
  return turn < kTurnsOfSlowLaunches || median < kSlowNanoseconds;
}

Samples TimingPolicy::sample_turn(const std::function<std::int64_t()>& launch, bool is_first) const {
  for (int round = 0; round < warm_ups && is_first; ++round) launch();
  Samples samples{launch()};
  const auto has_told_enough = [&] {
    if (to_beat == 0) return samples.front() >= kLongNanoseconds;
    // The first launch may have been a cold one.
    const double behind = static_cast<double>(std::ranges::min(samples)) / static_cast<double>(to_beat);
    return samples.size() > 1 && behind > (samples.size() == 2 ? kHopelessRatio : kLosingRatio);
  };
  while (samples.size() < launches && !has_told_enough()) samples.push_back(launch());
  return samples;
}

std::vector<Samples> interleave(std::size_t variants, int turns,
                                const std::function<std::int64_t(std::size_t, int)>& take_turn) {
  enable_interleaving();
  std::exception_ptr failure;
  std::vector<int> taken(variants);
  for (std::size_t variant = 0; variant < variants; ++variant) {
    const auto body = [&, variant](benchmark::State& state) {
      while (state.KeepRunning()) {
        try {
          if (!failure)
            state.SetIterationTime(static_cast<double>(take_turn(variant, taken[variant]++)) * 1e-9);
        } catch (...) {
          failure = std::current_exception();
        }
      }
    };
    // One iteration: left to itself, the library would launch a short kernel 100,000 times.
    benchmark::RegisterBenchmark("turn", body)->UseManualTime()->Iterations(1)->Repetitions(turns);
  }
  std::vector<Samples> costs(variants);
  Collector collector(costs);
  benchmark::RunSpecifiedBenchmarks(&collector, "turn");
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  return costs;
}

}  // namespace fuselab
