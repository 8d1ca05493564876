#include "harness/gate/tracer.h"

namespace fuselab {

Tracer::Tracer(const Device& device, const RunnerOptions& options)
    : builder_(device, options.cxx, options.cache, options.worker.timeout_seconds) {
  WorkerSettings settings = options.worker;
  if (device.backend == Backend::opencl && settings.host->is_remote())
    settings = {local_host(options.cache), settings.timeout_seconds};
  while (workers_.size() < options.jobs) workers_.emplace_back(device, Purpose::trace, settings);
}

std::optional<protocol::Verdict> Tracer::launch(std::size_t lane, const InstrumentedProgram& program,
                                                Launch launch, const TestVector& test,
                                                const protocol::Schedule& schedule) {
  using namespace protocol;
  Worker& worker = workers_.at(lane);
  launch.program = program.binary->hash;
  const Check request{.launch = std::make_shared<const Launch>(std::move(launch)),
                      .unguarded = !schedule.poisons,
                      .schedule = schedule};
  Reply reply = worker.persist([&] {
    Reply step = worker.load(request.launch->program, program.binary->bytes);
    if (std::holds_alternative<Done>(step)) step = test.send_to(worker);
    return std::holds_alternative<Done>(step) ? worker.ask(request) : step;
  });
  if (const auto* refused = std::get_if<Refused>(&reply)) {
    if (refused->reason != Refusal::device_error) throw NotInstrumented(refused->message);
    throw DeviceError("an instrumented launch has failed: " + refused->message);
  }
  auto* verdict = std::get_if<Verdict>(&reply);
  return verdict != nullptr ? std::optional(std::move(*verdict)) : std::nullopt;
}

}  // namespace fuselab
