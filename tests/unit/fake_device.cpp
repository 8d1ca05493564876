#include "fake_device.h"

#include "harness/device/discovery.h"

namespace fuselab {
namespace {

class FakeHost final : public Host {
 public:
  explicit FakeHost(Path folder) : folder_(std::move(folder)) {}

  bool is_remote() const override { return false; }
  std::string machine() override { return "fake"; }
  std::string emulator(const CpuTarget& /*target*/) override { return ""; }
  Path cache() override { return folder_; }
  Path program(std::string_view /*name*/) override { return program_folder() / "fuselab-fake-worker"; }
  std::unique_ptr<Process> start(const Command& /*command*/) override {
    return std::make_unique<Process>(Command{{program(""), folder_ / "log"}});
  }

 private:
  Path folder_;
};

}  // namespace

FakeDevice::FakeDevice(const std::string& costs, const std::string& shapes, const std::string& wrong_at) {
  const Path& folder = folder_.path();
  write_file(folder / "relu.cl", "kernel void relu() {}", false);
  // `requires` keeps the probes few and small.
  write_file(folder / "relu.json",
             fmt::format(R"({{"name": "relu", "op": "activation", "backend": "opencl", "source": "relu.cl",
               "entry": "relu", "global": [1], "parameters": {{"cost": {}}}, "requires": ["dst.size <= 8 || dst.size % 1000 == 1 && dst.size < 9000"],
               "args": [{{"int": "cost"}}, {{"int": "{}"}}, {{"int": "dst.size"}}]}})",
                         costs, wrong_at),
             false);
  const std::string config = fmt::format(
      R"({{"kernels": ["relu.json"], "cases": [{{"op": "activation", "activation": "relu", "shape": {}}}]}})",
      shapes);
  configs_.push_back(ConfigReader().read(JsonNode::parse(config, folder / "config.json")));
  plan_ = make_plan(configs_);
  options_.worker.host = std::make_shared<FakeHost>(folder);
  options_.cache = folder;
  device_ = find_device("opencl", options_.worker);
  run_.devices = {record_of(device_)};
}

DeviceRunner& FakeDevice::start(RunKind command) {
  runner_.reset();
  write_file(folder_.path() / "log", "", false);
  run_.command = command;
  options_.timed = command != RunKind::check;
  store_.emplace(run_, [](Result& /*result*/) {});
  return runner_.emplace(device_, options_, run_.devices.front(), *store_, progress_);
}

Names FakeDevice::log(const std::string& start) const {
  Names lines = split_lines(read_file(folder_.path() / "log"));
  std::erase_if(lines, [&](const std::string& line) { return !(line + " ").starts_with(start + " "); });
  return lines;
}

std::vector<double> FakeDevice::winners() const {
  std::vector<double> costs;
  for (const Result* winner : winners_of(run_)) costs.push_back(winner->variant.parameters.at("cost"));
  return costs;
}

}  // namespace fuselab
