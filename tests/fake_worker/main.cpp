// A worker that runs nothing. A launch's first three arguments say what it costs, at which size it is wrong,
// and the size that it has. Each check and each sample adds a line to the file that the one argument names.
#include <fstream>

#include "harness/device/protocol/signature.h"
#include "harness/device/worker/channel.h"

namespace {

using namespace fuselab;
using namespace fuselab::protocol;

class FakeDevice {
 public:
  explicit FakeDevice(const char* log) : log_(log, std::ios::app) {}

  Reply operator()(const Hello& /*hello*/) const {
    return Devices{{{"fake", "fake", "1", DeviceType::cpu, 1, 1LL << 32, 1LL << 32, {}}}, 1LL << 34, 2};
  }

  Reply operator()(const Build& build) const {
    const auto* text = reinterpret_cast<const std::byte*>(build.source.data());
    return Built{{text, text + build.source.size()},
                 {build.entries.size(), std::string(signature::kAnything)}};
  }

  Reply operator()(const Check& check) {
    arguments_ = check.launch->steps.at(0).shares.front();
    note("check");
    Verdict verdict;
    if (arguments_.at(1).integer == arguments_.at(2).integer)
      verdict = {Finding::out_of_bounds, 0, 0, 1, {}, {}};
    return verdict;
  }

  Reply operator()(const Stage& stage) {
    arguments_ = stage.launch.steps.at(0).shares.front();
    return Done{};
  }

  Reply operator()(const Sample& /*sample*/) {
    note("sample");
    if (arguments_.at(0).integer < 0) return Refused{Refusal::beyond_limits, "it is too hot"};
    return Cost{arguments_.at(0).integer, 1, 1};
  }

  Reply operator()(const Copy& copy) const { return Cost{copy.bytes}; }
  Reply operator()(const auto& /*other*/) const { return Done{}; }

 private:
  void note(const char* what) {
    log_ << what << ' ' << arguments_.at(0).integer << ' ' << arguments_.at(2).integer << '\n' << std::flush;
  }

  std::ofstream log_;
  std::vector<Argument> arguments_;
};

}  // namespace

int main(int /*count*/, char** arguments) try {
  const worker::Channel channel;
  FakeDevice device(arguments[1]);
  while (true) {
    const Request request = channel.receive();
    const auto* batch = std::get_if<Batch>(&request);
    if (batch == nullptr) channel.send(std::visit(device, request));
    for (std::size_t at = 0; batch != nullptr && at < batch->entries.size(); ++at) {
      const Reply reply = device(batch->entries[at].check);
      channel.send(reply);
      if (ends_batch(reply)) break;
    }
  }
} catch (const std::exception&) {
  return 1;
}
