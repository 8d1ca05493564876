// The time that the reference takes, for formulas and for the same work in C++. Under `taskset -c 0` it has
// one core.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "harness/spec/case_reader.h"
#include "harness/spec/ids.h"

namespace fuselab {
namespace {

void add_benchmark(const std::string& json) {
  const Case c = read_cases(JsonNode::parse(json, "benchmark")).front();
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps it.
  benchmark::RegisterBenchmark(
      case_id(c).c_str(),
      [c](benchmark::State& state) {
        Draw draw(InputKind::ordinary, 1, c.activation, {}, {});
        const Inputs inputs = c.op->draw(c, draw);
        while (state.KeepRunning())
          benchmark::DoNotOptimize(c.op->evaluate(c, inputs, Arithmetic(Precision{})));
      })
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

void add_benchmarks() {
  for (const auto& [m, n, k] :
       {std::array{256, 256, 256}, {1, 4096, 4096}, {197, 768, 768}, {3136, 24, 96}, {7, 13, 29}}) {
    add_benchmark(fmt::format(
        R"({{"op": "fully_connected", "shape": [{}, {}], "out_channels": {}, "has_bias": false}})", m, k, n));
    for (const bool transposed : {true, false})
      add_benchmark(
          fmt::format(R"({{"op": "matmul", "batch": 1, "m": {}, "n": {}, "k": {}, "transpose_b": {}}})", m, n,
                      k, transposed));
  }
  add_benchmark(R"({"op": "softmax", "rows": 1024, "n": 1024})");
  add_benchmark(R"({"op": "layer_norm", "rows": 1024, "n": 1024})");
  add_benchmark(R"({"op": "matmul_q4", "m": 1, "n": 4096, "blocks": 128})");
}

}  // namespace
}  // namespace fuselab

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  fuselab::add_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
