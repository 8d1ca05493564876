#include "harness/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <utility>

namespace fuselab {
namespace {

constexpr std::size_t kMostErrorBytes = 64 << 10;
constexpr int kPipeBytes = 1 << 20;
constexpr int kTickMilliseconds = 50;

std::vector<char*> pointers_to(Names& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Names environment_with(const std::map<std::string, std::string>& additions) {
  Names variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!additions.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : additions)
    variables.push_back(std::string(name).append("=").append(value));
  return variables;
}

std::set<pid_t> children() {
  std::set<pid_t> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t process = std::atoi(entry.path().filename().c_str());
    siginfo_t info{};
    if (process > 0 && waitid(P_PID, process, &info, WEXITED | WNOHANG | WNOWAIT) == 0) found.insert(process);
  }
  return found;
}

}  // namespace

Process::Process(const Command& command, bool merged) {
  // A worker's death must show as a failed write, not end the driver.
  std::signal(SIGPIPE, SIG_IGN);
  std::array<std::array<int, 2>, 3> pipes{};
  for (auto& ends : pipes) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw StartError("cannot make a pipe: " + std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipes[0][0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipes[merged ? 2 : 1][1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipes[2][1], STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  Names arguments = command.arguments;
  Names environment = environment_with(command.environment);
  const int error = posix_spawnp(&pid_, arguments.at(0).c_str(), &actions, &attributes,
                                 pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  for (const int end : {pipes[0][0], pipes[1][1], pipes[2][1]}) close(end);
  input_ = pipes[0][1];
  output_ = pipes[1][0];
  errors_ = pipes[2][0];
  if (error != 0) {
    for (const int end : {input_, output_, errors_}) close(end);
    throw StartError("cannot start " + arguments[0] + ": " + std::generic_category().message(error));
  }
  for (const int end : {input_, output_, errors_}) fcntl(end, F_SETFL, O_NONBLOCK);
  fcntl(input_, F_SETPIPE_SZ, kPipeBytes);
}

Process::~Process() {
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0 || errno == EINTR) continue;
  for (const int end : {input_, output_, errors_}) close(end);
}

void Process::collect_errors() {
  std::array<char, 1 << 16> block;
  if (errors_ < 0) return;
  const ssize_t length = ::read(errors_, block.data(), block.size());
  if (length == 0) close(std::exchange(errors_, -1));
  // The start is kept, since a compiler's first error is the one that counts.
  if (length > 0 && error_text_.size() < kMostErrorBytes) error_text_.append(block.data(), length);
}

bool Process::wait_until_ready(int descriptor, short event, Clock::time_point deadline) {
  do {
    throw_if_interrupted();
    std::array<pollfd, 2> watched{{{descriptor, event, 0}, {errors_, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), kTickMilliseconds) <= 0) continue;
    if (watched[1].revents != 0) collect_errors();
    if (watched[0].revents != 0) return true;
  } while (Clock::now() < deadline);
  return false;
}

Process::Transfer Process::write(std::span<const std::byte> bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t length = ::write(input_, bytes.data(), bytes.size());
    if (length < 0 && errno != EAGAIN && errno != EINTR) return Transfer::closed;
    if (length < 0 && !wait_until_ready(input_, POLLOUT, deadline)) return Transfer::timed_out;
    if (length > 0) bytes = bytes.subspan(length);
  }
  return Transfer::done;
}

Process::Transfer Process::read(std::span<std::byte> bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t length = ::read(output_, bytes.data(), bytes.size());
    if (length == 0) return Transfer::closed;
    if (length < 0 && !wait_until_ready(output_, POLLIN, deadline)) return Transfer::timed_out;
    if (length > 0) bytes = bytes.subspan(length);
  }
  return Transfer::done;
}

std::optional<int> Process::wait(Clock::time_point deadline) {
  while (Clock::now() < deadline) {
    // Left as a zombie, so that its id cannot pass to another process before the group is killed.
    siginfo_t info{};
    if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid_) {
      return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    }
    throw_if_interrupted();
    pollfd errors{errors_, POLLIN, 0};
    if (poll(&errors, 1, errors_ < 0 ? 1 : kTickMilliseconds) > 0) collect_errors();
  }
  return std::nullopt;
}

std::string Process::take_errors() {
  collect_errors();
  return std::exchange(error_text_, {});
}

Finished run_program(const Command& command, double timeout_seconds) {
  Process process(command, true);
  const std::optional<int> status = process.wait(seconds_from_now(timeout_seconds));
  return {status, process.take_errors()};
}

OrphanReaper::OrphanReaper() : inherited_(children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

OrphanReaper::~OrphanReaper() {
  // Each round makes the children of the last one ours.
  for (bool found = true; found;) {
    found = false;
    for (const pid_t child : children()) {
      if (inherited_.contains(child)) continue;
      kill(child, SIGKILL);
      found |= waitpid(child, nullptr, 0) == child;
    }
  }
}

}  // namespace fuselab
