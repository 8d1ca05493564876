#pragma once

#include "harness/device/compile/instrumented_builder.h"
#include "harness/gate/worker_pool.h"

namespace fuselab {

// Builds and launches a device's kernels with instrumentation. Each launch depends on the last, so they run
// on this machine, unless it can neither be nor emulate a far CPU. Each lane is used by one thread at a time.
class Tracer {
 public:
  Tracer(const Device& device, const RunnerOptions& options);

  std::string identity() const { return builder_.identity(); }
  // Throws NotInstrumented.
  InstrumentedProgram build(const BuildSpec& spec) { return builder_.build(spec); }
  // The values are judged only if the schedule poisons. Nothing if the launch has crashed. Throws
  // NotInstrumented.
  std::optional<protocol::Verdict> launch(std::size_t lane, const InstrumentedProgram& program, Launch launch,
                                          const TestVector& test, const protocol::Schedule& schedule);

 private:
  void choose_workers();

  const Device& device_;
  const RunnerOptions& options_;
  InstrumentedBuilder builder_;
  std::once_flag choosing_;
  std::deque<Worker> workers_;
};

}  // namespace fuselab
