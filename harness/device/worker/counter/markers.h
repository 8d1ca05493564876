#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string_view>

// What a program that runs under fuselab-count does to have its instructions counted.
namespace fuselab::counter {

// The program inherits the pipe of QEMU's log, and a pipe on which each count comes back as 64 bits.
inline constexpr int kLogDescriptor = 64;
inline constexpr int kCountDescriptor = 65;

inline constexpr std::string_view kStart = "fuselab-start\n";
inline constexpr std::string_view kStop = "fuselab-stop\n";

// The instructions that the main thread executes in shared libraries between the two markers. That
// includes a fixed number for writing them, which the count of an empty task shows.
template <typename Task>
std::int64_t count_instructions(const Task& task) {
  const bool started = write(kLogDescriptor, kStart.data(), kStart.size()) > 0;
  task();
  std::int64_t instructions = 0;
  if (!started || write(kLogDescriptor, kStop.data(), kStop.size()) < 0 ||
      read(kCountDescriptor, &instructions, sizeof instructions) != sizeof instructions)
    throw std::runtime_error("no instruction count came from QEMU's log");
  return instructions;
}

// For one side of a fork, since the log does not tell processes apart. QEMU shares the program's
// descriptors, and has opened the pipe once more. Without fuselab-count, this does nothing.
inline void leave_log() {
  struct stat log{};
  if (fstat(kLogDescriptor, &log) != 0) return;
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  for (int descriptor = STDERR_FILENO + 1; descriptor <= kLogDescriptor; ++descriptor) {
    struct stat file{};
    if (fstat(descriptor, &file) == 0 && file.st_dev == log.st_dev && file.st_ino == log.st_ino)
      dup2(nowhere, descriptor);
  }
  close(nowhere);
}

}  // namespace fuselab::counter
