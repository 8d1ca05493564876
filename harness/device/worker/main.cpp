#include <cstdio>

#include "harness/device/worker/affinity.h"
#include "harness/device/worker/batch_runner.h"
#include "harness/device/worker/cores.h"
#include "harness/device/worker/supervisor.h"
#include "harness/device/worker/traced_device.h"
#include "harness/device/worker/yardstick.h"

namespace fuselab::worker {
namespace {

using namespace protocol;

class Server {
 public:
  explicit Server(const Channel& channel) : channel_(channel) {}

  void serve_request() {
    bool is_batch = false;
    const Reply reply = answer([&] {
      Request request = channel_.receive();
      is_batch = std::holds_alternative<Batch>(request);
      return std::visit(*this, request);
    });
    if (is_batch) checker_->keep(nullptr);
    if (!is_batch || !std::holds_alternative<Done>(reply)) send(reply);
  }

  Reply operator()(const Hello& hello) {
    if (hello.version != kVersion) {
      return Refused{protocol::Refusal::device_error, "the worker speaks protocol " +
                                                          std::to_string(kVersion) + ", and the driver " +
                                                          std::to_string(hello.version)};
    }
    hello_ = hello;
    if (!hello.processors.empty() && (!run_on(hello.processors) || allowed_processors() != hello.processors))
      return Refused{protocol::Refusal::device_error,
                     "--cpus names a processor that is not there, or that this process may not use"};
    if (hello.traces) return Devices{{DeviceInfo{}}};
    return Devices{hello.backend == Backend::opencl ? list_opencl_devices() : list_neon_devices(),
                   host_memory_bytes(), std::ssize(allowed_processors())};
  }

  Reply operator()(const Open& open) {
    device_ = hello_.traces                       ? std::make_unique<TracedDevice>(hello_.backend)
              : hello_.backend == Backend::opencl ? open_opencl_device(open.index)
                                                  : open_neon_device(hello_.counts_instructions);
    checker_ = std::make_unique<LaunchChecker>(*device_);
    batches_ = std::make_unique<BatchRunner>(*device_, *checker_);
    return Done{};
  }

  Reply operator()(const Build& build) {
    const Watched watched(Watched::Work::build);
    return device_->build(build);
  }

  Reply operator()(const Load& load) {
    const Watched watched(Watched::Work::build);
    device_->load(load);
    return Done{};
  }

  Reply operator()(const TestData& data) {
    // The old tensors go first, so that there is room.
    checker_->keep(nullptr);
    checker_->keep(std::make_shared<HeldTensors>(data));
    return Done{};
  }

  Reply operator()(const Batch& batch) {
    checker_->keep(nullptr);
    const auto check_alone = [this](const Check& check) { return answer([&] { return (*this)(check); }); };
    batches_->run(batch, check_alone, [this](const Reply& reply) { send(reply); });
    return Done{};
  }

  Reply operator()(const Check& check) {
    status().timeout_ns = status().timeout_ns * check.timeout_factor;
    auto* traced = dynamic_cast<TracedDevice*>(device_.get());
    if (traced != nullptr) traced->start_trace(check);
    Verdict verdict = checker_->check(check);
    if (traced != nullptr) verdict.trace = traced->finish_trace();
    return verdict;
  }

  Reply operator()(Stage& stage) {
    checker_->stage(std::move(stage.launch));
    return Done{};
  }

  Reply operator()(const ReadClocks& /*request*/) {
    return device_->clocks(read_clocks(allowed_processors()));
  }

  Reply operator()(const Swap& swap) {
    checker_->swap(swap);
    return Done{};
  }

  Reply operator()(const Sample& sample) {
    Cost cost{checker_->sample()};
    if (sample.with_yardsticks) measure_yardsticks(cost);
    return cost;
  }
  Reply operator()(const Copy& copy) { return Cost{device_->measure_copy(copy.bytes)}; }

 private:
  void reset_status() const {
    status().timeout_ns = static_cast<std::int64_t>(hello_.timeout_seconds * 1e9);
    status().against_guard_pages = false;
    status().call = -1;
  }

  Reply answer(const std::function<Reply()>& work) const {
    reset_status();
    try {
      return work();
    } catch (const Refusal& refusal) {
      return Refused{refusal.reason(), refusal.what()};
    } catch (const std::exception& error) {
      return Refused{protocol::Refusal::device_error, error.what()};
    }
  }

  void send(const Reply& reply) const {
    // What a kernel printed belongs to this reply.
    std::fflush(nullptr);
    channel_.send(reply);
    reset_status();
  }

  const Channel& channel_;
  Hello hello_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<LaunchChecker> checker_;
  std::unique_ptr<BatchRunner> batches_;
};

[[noreturn]] void serve() {
  const Channel channel;
  supervise(channel);
  Server server(channel);
  while (true) server.serve_request();
}

}  // namespace
}  // namespace fuselab::worker

int main(int argc, char** /*argv*/) {
  // With an argument, it only shows that it can start on this machine.
  if (argc > 1) return 0;
  try {
    fuselab::worker::serve();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
  return 1;
}
