// Times each entry's layer with cold caches, beside the table's time, and times its lookup.
#include <benchmark/benchmark.h>

#include "harness/library/runtime/example.h"

namespace fuselab::library {
namespace {

constexpr int kTimedRuns = 41;

void time_layer(benchmark::State& state, const Example& example) {
  const ExampleLayer layer(example);
  const auto once = [&] {
    std::int64_t nanoseconds = 0;
    layer.flush_caches();
    layer.run();
    require_ok(prefix_nanoseconds(layer.get(), &nanoseconds));
    return static_cast<double>(nanoseconds);
  };
  once();
  std::vector<double> times;
  for ([[maybe_unused]] const auto iteration : state)
    state.SetIterationTime(times.emplace_back(once()) * 1e-9);
  std::ranges::sort(times);
  state.counters["median_ns"] = times[times.size() / 2];
  if (example.nanoseconds > 0) state.counters["table_ns"] = example.nanoseconds;
}

void time_lookup(benchmark::State& state, const Example& example) {
  const prefix_context* context = context_for(example);
  prefix_choice choice{};
  for ([[maybe_unused]] const auto iteration : state)
    benchmark::DoNotOptimize(example.look_up(context, &choice));
}

benchmark::internal::Benchmark* add_benchmark(const std::string& name, const Example& example,
                                              decltype(&time_layer) time) {
  return benchmark::RegisterBenchmark(
      (name + example.case_id).c_str(), [example, time](benchmark::State& state) {
        try {
          const std::string cause = obstacle(example);
          cause.empty() ? time(state, example) : state.SkipWithError(cause.c_str());
        } catch (const std::exception& error) {
          state.SkipWithError(error.what());
        }
      });
}

}  // namespace
}  // namespace fuselab::library

int main(int argc, char** argv) {
  using namespace fuselab::library;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const Example& example : examples()) {
    if (example.match != PREFIX_EXACT) continue;
    add_benchmark("run/", example, time_layer)->UseManualTime()->Iterations(kTimedRuns);
    add_benchmark("lookup/", example, time_lookup)->MinTime(0.02);
  }
  benchmark::RunSpecifiedBenchmarks();
}
