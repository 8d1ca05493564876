#pragma once

#include <memory>
#include <set>

#include "harness/device/device.h"

namespace fuselab {

inline constexpr std::int64_t kMostBytesPutAside = 256 << 20;

// The driver's end of one worker process, which starts when first needed and again after it dies.
// A worker that cannot start is a DeviceError.
class Worker {
 public:
  // While it lives, the worker is a new process, and its OpenCL driver has an empty cache on a disk with
  // room. What fails there is not the fault of a cache. Throws DeviceError if there is no such disk.
  class CleanState {
   public:
    explicit CleanState(Worker& worker);
    CleanState(const CleanState&) = delete;
    CleanState& operator=(const CleanState&) = delete;
    ~CleanState();

    // Empties the drivers' shared cache. The worker keeps its own, in case the disk was at fault.
    void blame_cache();
    // Whether the worker was using the shared cache, and any run has lately emptied it.
    bool cache_was_emptied() const;

   private:
    Worker& worker_;
    std::shared_ptr<const Path> before_;
  };

  Worker(Device device, Purpose purpose, WorkerSettings settings);

  template <typename Request>
  protocol::Reply ask(const Request& request) {
    start();
    return exchange(request);
  }

  // These do nothing where the worker already has what they send.
  protocol::Reply load(const std::string& program, const Bytes& binary);
  // `reusable_bytes` are those of inputs that are only for timing.
  protocol::Reply keep(std::uint64_t serial, const std::function<protocol::TestData()>& data,
                       std::int64_t reusable_bytes);
  bool holds(std::uint64_t serial) const { return tensors_ == serial; }
  // So many programs can then be loaded together.
  void make_room_for(std::size_t programs);
  // The answers up to the one that ends it.
  std::vector<protocol::Reply> run(const protocol::Batch& batch);

  bool is_remote() const { return settings_.host->is_remote(); }
  // An emulator would take far longer over the reference than this machine does.
  bool is_emulated() const { return device_.emulated(); }

  // Starts the process without opening a device.
  protocol::Devices list_devices();
  // Runs `work` again whenever it throws WorkerLost. A far machine gets about a minute to come back, and
  // is then a DeviceError. Requests to a worker belong inside this, from where their state is set up.
  template <typename Work>
  auto persist(const Work& work) {
    for (int failures = 0;; ++failures) {
      try {
        is_retry_ = failures > 0;
        return work();
      } catch (const WorkerLost& lost) {
        wait_for_retry(failures, lost);
      }
    }
  }
  void stop();
  // What the process printed during the last request.
  const std::string& printed() const { return printed_; }
  // On the worker's machine.
  Path cache() const { return own_cache_ ? *own_cache_ : settings_.host->cache(); }
  double timeout_seconds() const { return settings_.timeout_seconds; }

 private:
  void start();
  void wait_for_retry(int failures, const WorkerLost& lost);
  template <typename Request>
  protocol::Reply exchange(const Request& request) {
    wire::send<protocol::Request>(request, sink());
    return receive();
  }
  wire::Sink sink();
  protocol::Reply receive();
  [[noreturn]] void give_up(const protocol::Reply& reply);

  Device device_;
  Purpose purpose_;
  WorkerSettings settings_;
  std::shared_ptr<const Path> own_cache_;
  std::unique_ptr<Process> process_;
  std::set<std::string> programs_;
  // The tensors in use, and those put aside, with their bytes. Only those without expected values are put
  // aside: they are for timing, where cases take turns.
  std::uint64_t tensors_ = 0;
  std::int64_t reusable_bytes_ = 0;
  std::map<std::uint64_t, std::int64_t> put_aside_;
  std::string printed_;
  bool is_retry_ = false;
};

// Such as "was killed by SIGSEGV", to follow "the kernel".
std::string describe(const protocol::Died& died, double timeout_seconds);

}  // namespace fuselab
