#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "harness/support/errors.h"
#include "harness/support/text.h"

namespace fuselab {

using Clock = std::chrono::steady_clock;

inline Clock::time_point seconds_from_now(double seconds) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Command {
  Names arguments;
  // Added to the driver's own environment.
  std::map<std::string, std::string> environment{};

  bool operator==(const Command&) const = default;
};

// The program could not be started at all.
class StartError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

// A child in its own process group, which ends with this object. Waits throw Interrupted on Ctrl-C.
class Process {
 public:
  enum class Transfer : std::uint8_t { done, closed, timed_out };

  // With `merged`, what the child prints counts as its errors.
  explicit Process(const Command& command, bool merged = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Transfer write(std::span<const std::byte> bytes, Clock::time_point deadline);
  Transfer read(std::span<std::byte> bytes, Clock::time_point deadline);
  // The exit status, 128 + the signal, or nothing if the deadline came first.
  std::optional<int> wait(Clock::time_point deadline);
  // What the child has written to standard error since the last call, up to a limit.
  std::string take_errors();

 private:
  bool wait_until_ready(int descriptor, short event, Clock::time_point deadline);
  void collect_errors();

  pid_t pid_ = 0;
  int input_ = -1;
  int output_ = -1;
  int errors_ = -1;
  std::string error_text_;
};

struct Finished {
  // Nothing if it ran out of time.
  std::optional<int> status;
  std::string output;
};

Finished run_program(const Command& command, double timeout_seconds);

// While one lives, processes that escape their group still end with it.
class OrphanReaper {
 public:
  OrphanReaper();
  OrphanReaper(const OrphanReaper&) = delete;
  OrphanReaper& operator=(const OrphanReaper&) = delete;
  ~OrphanReaper();

 private:
  // A shell's process substitutions are children too, but not ours to end.
  std::set<pid_t> inherited_;
};

}  // namespace fuselab
