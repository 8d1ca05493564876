#pragma once

#include <array>
#include <atomic>

#include "harness/device/worker/channel.h"

namespace fuselab::worker {

// Memory that the working process shares with its supervisor, which outlives any kernel's fault.
struct Status {
  // A buffer, and the whole mapping around it with its guard pages.
  struct Region {
    std::uintptr_t mapping_begin = 0;
    std::uintptr_t mapping_end = 0;
    std::uintptr_t data = 0;
  };
  static constexpr std::size_t kMostBuffers = 64;

  std::atomic<std::int64_t> timeout_ns{0};
  // On the monotonic clock; 0 while no build or launch runs.
  std::atomic<std::int64_t> deadline_ns{0};
  // What the worker itself has allocated, which does not count against a kernel.
  std::atomic<std::int64_t> held_bytes{0};
  // Nor does whatever else it had after the last build or load.
  std::atomic<std::int64_t> driver_bytes{0};
  std::atomic<bool> is_launch{false};
  std::atomic<bool> against_guard_pages{false};
  std::atomic<std::int32_t> call{-1};
  std::atomic<std::uintptr_t> fault_address{0};
  std::array<Region, kMostBuffers> regions{};
  // For protocol::Died, as a C string.
  std::array<char, 256> finding{};
};

Status& status();
// Ends this process, and has the supervisor say what the kernel did.
[[noreturn]] void abort_with_finding(const std::string& finding);
std::int64_t monotonic_ns();
std::int64_t host_memory_bytes();

// Forks. Only the child returns; the parent watches its time and memory, reports its death, and ends
// everything that it started once it or the driver is gone.
void supervise(const Channel& channel);

// Holds one build or launch to the time and memory limits for as long as it lives.
class Watched {
 public:
  // A launch may take half of a small machine's memory, and a driver's compiler all of it.
  enum class Work : std::uint8_t { launch, build };

  explicit Watched(Work work = Work::launch);
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched();
};

}  // namespace fuselab::worker
