#pragma once

#include <map>

#include "harness/device/worker/traced_call.h"

namespace fuselab::worker {

// An image argument, as the callbacks for images get it.
struct TracedImage {
  Placed memory;
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t channels = 4;
};

// Runs instrumented programs on this processor, those of OpenCL kernels too.
class TracedDevice final : public Device {
 public:
  explicit TracedDevice(Backend backend) : is_opencl_(backend == Backend::opencl) {}

  Memory memory() const override { return Memory::host; }
  protocol::Built build(const protocol::Build& request) override;
  void load(const protocol::Load& request) override;
  void bind(const std::vector<Placed>& buffers) override { buffers_ = buffers; }
  void run(const std::string& program, const Call& call) override;
  std::int64_t measure(const std::string& program, const Call& call, bool cold) override;
  std::int64_t measure_copy(std::int64_t bytes) override;

  // These come before and after the calls of one check.
  void start_trace(const protocol::Check& request);
  protocol::Trace finish_trace();

  // The variables of the library that is being loaded, which its constructor tells of.
  static inline std::vector<AccessChecker::Region> loaded_variables;

 private:
  void run_opencl(const TracedProgram& program, const Call& call, std::vector<AccessChecker::Region> regions);

  bool is_opencl_;
  std::map<std::string, TracedProgram> programs_;
  std::vector<Placed> buffers_;
  std::vector<bool> is_writable_;
  Observations seen_;
};

}  // namespace fuselab::worker
