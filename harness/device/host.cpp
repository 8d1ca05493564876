#include "harness/device/host.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

class LocalHost final : public Host {
 public:
  explicit LocalHost(Path cache) : cache_(std::move(cache)) {}

  bool is_remote() const override { return false; }
  bool is_aarch64() override { return kHostIsAArch64; }
  Path cache() override { return cache_; }
  Path program(const std::string& name) override { return program_folder() / name; }

  std::string emulator() override {
    try {
      const std::string banner = run_program({{"qemu-aarch64", "--version"}}, 30).output;
      return banner.substr(0, banner.find('\n'));
    } catch (const StartError& error) {
      throw DeviceError(fmt::format("{}. Install it with apt-get install qemu-user", error.what()));
    }
  }

  std::unique_ptr<Process> start(const Command& command) override {
    try {
      return std::make_unique<Process>(command);
    } catch (const StartError& error) {
      throw DeviceError(error.what());
    }
  }

 private:
  Path cache_;
};

}  // namespace

std::shared_ptr<Host> local_host(const Path& cache) { return std::make_shared<LocalHost>(cache); }

}  // namespace fuselab
