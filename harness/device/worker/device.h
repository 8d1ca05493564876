#pragma once

#include <functional>
#include <memory>

#include "harness/device/protocol/messages.h"

namespace fuselab::worker {

// Ends one request, and leaves the worker usable.
class Refusal : public std::runtime_error {
 public:
  Refusal(protocol::Refusal reason, const std::string& message)
      : std::runtime_error(message), reason_(reason) {}
  protocol::Refusal reason() const { return reason_; }

 private:
  protocol::Refusal reason_;
};

// A buffer in the host's memory, with `guard` more bytes on each side.
struct Placed {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  std::int64_t guard = 0;
  DType dtype = DType::f32;
};

enum class Memory : std::uint8_t {
  // Kernels work on the placed bytes themselves, so guard pages work.
  host,
  // Kernels work on a copy.
  device,
};

// Guard pages cover what lies further out in the host's memory; a device's memory has only these.
inline constexpr std::int64_t kHostGuardBytes = 512;
inline constexpr std::int64_t kDeviceGuardBytes = 16384;

// In a device's own memory, buffers share one allocation and one transfer if they take no more than this.
inline constexpr std::int64_t kMostPooledBytes = 8 << 20;
// Its origin suits a sub-buffer on any device.
constexpr std::int64_t pooled_bytes(std::int64_t with_guards) { return round_up(with_guards, 4096); }

struct ProgramCall {
  const std::string* program = nullptr;
  Call call;
};

// Runs the calls of programs that are loaded.
class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  virtual Memory memory() const = 0;
  // Whether a kernel can have variables of its own that outlast a launch.
  virtual bool has_static_variables() const { return false; }

  // Makes these the buffers that arguments refer to.
  virtual void bind(const std::vector<Placed>& buffers) = 0;
  // Copy a buffer with its guards, where the device has memory of its own.
  virtual void upload(std::size_t /*buffer*/) {}
  virtual void download(std::size_t /*buffer*/) {}

  virtual void run(const std::string& program, const Call& call) = 0;
  // Gives nanoseconds or instructions. Unless they are `cold`, the caches are as the last call left them.
  virtual std::int64_t measure(const std::string& program, const Call& call, bool cold) = 0;
  // A GPU takes the sample again if its clock moved meanwhile.
  virtual std::int64_t steady_sample(const std::function<std::int64_t()>& sample) { return sample(); }
};

class Device : public Launcher {
 public:
  virtual protocol::Built build(const protocol::Build& request) = 0;
  virtual void load(const protocol::Load& request) = 0;

  // In order. It waits only once, for these and for all that came before.
  virtual void run_all(std::span<const ProgramCall> calls) {
    for (const ProgramCall& each : calls) run(*each.program, each.call);
  }
  virtual std::int64_t measure_copy(std::int64_t bytes) = 0;
  // Gives the device's own, if it is not made of the processors whose clocks these are.
  virtual protocol::Clocks clocks(const protocol::Clocks& of_processors) { return of_processors; }
};

std::vector<protocol::DeviceInfo> list_opencl_devices();
std::unique_ptr<Device> open_opencl_device(std::size_t index);

// On AArch64 one for each type of core, the most capable first; none elsewhere.
std::vector<protocol::DeviceInfo> list_neon_devices();
std::unique_ptr<Device> open_neon_device(bool counts_instructions);

}  // namespace fuselab::worker
