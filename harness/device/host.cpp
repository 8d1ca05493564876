#include "harness/device/host.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

class LocalHost final : public Host {
 public:
  explicit LocalHost(Path cache) : cache_(std::move(cache)) {}

  bool is_remote() const override { return false; }
  std::string machine() override { return this_machine(); }
  Path cache() override { return cache_; }
  Path program(std::string_view name) override { return program_folder() / name; }

  std::string emulator(const CpuTarget& target) override {
    try {
      const std::string banner = run_program({{local_emulator(target), "--version"}}, 30).output;
      return banner.substr(0, banner.find('\n'));
    } catch (const StartError& error) {
      throw DeviceError(fmt::format("{}. Install it with apt-get install qemu-user", error.what()));
    }
  }

  std::unique_ptr<Process> start(const Command& command) override {
    return std::make_unique<Process>(command);
  }

 private:
  Path cache_;
};

}  // namespace

std::string local_emulator(const CpuTarget& target) {
  const Path beside = program_folder() / target.emulator;
  return std::filesystem::exists(beside) ? beside.string() : std::string(target.emulator);
}

void require_worker(const CpuTarget& target) {
  if (std::filesystem::exists(program_folder() / target.worker)) return;
  throw DeviceError(
      fmt::format("this fuselab was built without a cross compiler for {}. Run apt-get install {} qemu-user, "
                  "and build again",
                  target.name, target.package));
}

std::shared_ptr<Host> local_host(const Path& cache) { return std::make_shared<LocalHost>(cache); }

}  // namespace fuselab
