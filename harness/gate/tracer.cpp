#include "harness/gate/tracer.h"

#include "harness/device/discovery.h"

namespace fuselab {
namespace {

// A CPU of this machine, or an emulated one, that has all the features of a far one.
std::optional<Device> stand_in_for(const Device& far, const WorkerSettings& here) {
  const std::string fullest(far.target == &kArmv7 ? kArmv7.default_cpu : kFullestCpu);
  for (const std::string& id : {far.id, "neon:" + fullest}) {
    try {
      Device device = find_device(id, here);
      if (device.target == far.target && !device.missing_feature(far.info.features)) return device;
    } catch (const DeviceError&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

Tracer::Tracer(const Device& device, const RunnerOptions& options)
    : device_(device),
      options_(options),
      builder_(device, options.cxx, options.cache, options.worker.timeout_seconds) {}

void Tracer::choose_workers() {
  const WorkerSettings here{local_host(options_.cache), options_.worker.timeout_seconds};
  std::optional<Device> local;
  if (options_.worker.host->is_remote())
    local = device_.backend == Backend::opencl ? device_ : stand_in_for(device_, here);
  while (workers_.size() < options_.jobs)
    workers_.emplace_back(local.value_or(device_), Purpose::trace, local ? here : options_.worker);
}

std::optional<protocol::Verdict> Tracer::launch(std::size_t lane, const InstrumentedProgram& program,
                                                Launch launch, const TestVector& test,
                                                const protocol::Schedule& schedule) {
  using namespace protocol;
  std::call_once(choosing_, [this] { choose_workers(); });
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
