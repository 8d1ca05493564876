#include "harness/device/worker/supervisor.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <optional>

#include "harness/device/worker/counter/markers.h"

namespace fuselab::worker {
namespace {

using protocol::Death;
using protocol::Died;

constexpr int kTickMilliseconds = 20;
constexpr std::int64_t kKernelMemoryBytes = 4LL << 30;

void note_fault(int signal_number, siginfo_t* info, void* /*context*/) {
  status().fault_address = reinterpret_cast<std::uintptr_t>(info->si_addr);
  // The handler has been reset, so this ends the process by the same signal.
  raise(signal_number);
}

// Without the pages of files, such as a driver's code, which the system can drop.
std::int64_t allocated_bytes(pid_t process) {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream("/proc/" + std::to_string(process) + "/statm") >> size >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

void note_driver_bytes() {
  status().driver_bytes = std::max<std::int64_t>(0, allocated_bytes(getpid()) - status().held_bytes);
}

Died explain(int wait_status) {
  if (WIFEXITED(wait_status)) return {.cause = Death::exit, .code = WEXITSTATUS(wait_status)};
  const std::uintptr_t address = status().fault_address;
  for (std::size_t buffer = 0; buffer < Status::kMostBuffers; ++buffer) {
    const Status::Region& region = status().regions[buffer];
    if (address < region.mapping_begin || address >= region.mapping_end) continue;
    return {.cause = Death::guard_page,
            .code = WTERMSIG(wait_status),
            .buffer = static_cast<std::int32_t>(buffer),
            .position = static_cast<std::int64_t>(address - region.data)};
  }
  return {.cause = Death::signal, .code = WTERMSIG(wait_status)};
}

// Nothing if the driver went first.
std::optional<Died> watch(pid_t child, int driver) {
  const std::int64_t memory = host_memory_bytes();
  while (true) {
    int wait_status = 0;
    if (waitpid(child, &wait_status, WNOHANG) == child) return explain(wait_status);
    if (const std::int64_t deadline = status().deadline_ns; deadline != 0) {
      if (monotonic_ns() > deadline) return Died{.cause = Death::timeout};
      const std::int64_t allowance = std::min(kKernelMemoryBytes, status().is_launch ? memory / 2 : memory);
      if (allocated_bytes(child) > status().held_bytes + status().driver_bytes + allowance)
        return Died{.cause = Death::memory};
    }
    pollfd hang_up{driver, POLLRDHUP, 0};
    if (poll(&hang_up, 1, kTickMilliseconds) > 0) return std::nullopt;
  }
}

}  // namespace

Status& status() {
  static auto* const shared =
      new (mmap(nullptr, sizeof(Status), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Status;
  return *shared;
}

void abort_with_finding(const std::string& finding) {
  // Several threads may have one, and the first is heard.
  static std::mutex first;
  first.lock();
  finding.copy(status().finding.data(), status().finding.size() - 1);
  std::abort();
}

std::int64_t monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::int64_t host_memory_bytes() { return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

void supervise(const Channel& channel) {
  status();
  setpgid(0, 0);
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  // The child waits for this pipe to close, so that it is alone in QEMU's log before anything is counted.
  std::array<int, 2> ready{};
  if (pipe(ready.data()) != 0) _exit(1);
  const pid_t child = fork();
  if (child == 0) {
    close(ready[1]);
    if (char byte = 0; read(ready[0], &byte, 1) < 0) _exit(1);
    close(ready[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::ofstream("/proc/self/oom_score_adj") << 1000;
    return;
  }
  if (child < 0) _exit(1);
  counter::leave_log();
  close(ready[1]);
  // A handler, even an empty one, makes the child's death interrupt the wait.
  std::signal(SIGCHLD, [](int) {});
  std::signal(SIGPIPE, SIG_IGN);
  // adbd sends this when its connection ends.
  std::signal(SIGHUP, [](int) { kill(0, SIGKILL); });
  if (std::optional<Died> died = watch(child, channel.input())) {
    died->against_guard_pages = status().against_guard_pages;
    died->call = status().call;
    died->finding = status().finding.data();
    channel.send(*died);
  }
  kill(0, SIGKILL);
  _exit(1);
}

Watched::Watched(Work work) {
  status().is_launch = work == Work::launch;
  // Each time, since OpenCL drivers and their compilers install handlers of their own.
  struct sigaction action{};
  action.sa_sigaction = note_fault;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND | SA_NODEFER);
  sigaction(SIGSEGV, &action, nullptr);
  status().deadline_ns = monotonic_ns() + status().timeout_ns;
}

Watched::~Watched() {
  status().deadline_ns = 0;
  if (!status().is_launch) note_driver_bytes();
}

}  // namespace fuselab::worker
