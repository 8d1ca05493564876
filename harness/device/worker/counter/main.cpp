// Usage: fuselab-count QEMU [ARGUMENT...]
// Becomes QEMU, and leaves a process beside it that counts instructions from its log. Distributions
// build QEMU without plugins, but every build has the log. This is a program of its own so that the
// log, which has a line for each block executed, is read by native code on the worker's machine.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/device/worker/counter/markers.h"

namespace fuselab::counter {
namespace {

constexpr int kPipeBytes = 1 << 20;
constexpr int kPauseMicroseconds = 500;

std::uint64_t hex_after(std::string_view line, std::string_view prefix) {
  line.remove_prefix(std::min(line.size(), line.find(prefix) + prefix.size()));
  std::uint64_t value = 0;
  std::from_chars(line.data(), line.data() + line.size(), value, 16);
  return value;
}

// QEMU lists a block's instructions when it translates the block, and traces each execution:
//
//   IN: symbol
//   0x5500001000:  d65f03c0  ret
//   Trace THREAD: 0xHOST_ADDRESS [BASE/GUEST_ADDRESS/FLAGS/FLAGS] symbol
class LogReader {
 public:
  explicit LogReader(bool has_thumb) : has_thumb_(has_thumb) {}

  void read(std::string_view line) {
    if (line.starts_with("Trace ")) {
      trace(line);
    } else if (line.starts_with("IN:")) {
      listing_ = nullptr;
    } else if (line.starts_with("0x")) {
      if (listing_ == nullptr) listing_ = &(translated_[hex_after(line, "0x")] = 0);
      // A QEMU without a disassembler leaves this line empty, and dumps the bytes below it.
      if (!line.ends_with(":  \n")) ++*listing_;
    } else if (line.starts_with("OBJD-T: ") && listing_ != nullptr) {
      if (has_thumb_) throw std::runtime_error("this QEMU has no disassembler, which a count on Armv7 needs");
      *listing_ += (std::ssize(line) - std::ssize("OBJD-T: ")) / kDigitsOfInstruction;
    } else if (line.starts_with("Stopped execution of TB chain before ")) {
      // A signal came between the trace and the block, which is traced again when it does run.
      if (hex_after(line, "[") == hex_after(last_trace_, "/")) executed_ -= lengths_[identity(last_trace_)];
    } else if (line == kStart) {
      is_counting_ = true;
      executed_ = 0;
    } else if (line == kStop) {
      is_counting_ = false;
      if (write(kCountDescriptor, &executed_, sizeof executed_) < 0)
        throw std::runtime_error("the program has gone");
    }
  }

 private:
  static constexpr int kDigitsOfInstruction = 8;

  // What QEMU itself tells blocks apart by.
  static std::size_t identity(std::string_view trace) {
    return std::hash<std::string_view>()(trace.substr(trace.find('[') + 1));
  }

  // A block that is translated again, such as one of another library at that address, gets its new length.
  void trace(std::string_view line) {
    std::int64_t& length = lengths_[identity(line)];
    if (!translated_.empty()) {
      listing_ = nullptr;
      if (const auto fresh = translated_.extract(hex_after(line, "/"))) length = fresh.mapped();
    }
    if (!is_counting_ || !line.starts_with("Trace 0:")) return;
    if (length == 0) throw std::runtime_error("QEMU's log lists no instructions for " + std::string(line));
    executed_ += length;
    last_trace_ = line;
  }

  // Its instructions differ in length.
  bool has_thumb_;
  // The lengths of blocks that have not run yet, by guest address, and the one that is being listed.
  std::unordered_map<std::uint64_t, std::int64_t> translated_;
  std::int64_t* listing_ = nullptr;
  std::unordered_map<std::size_t, std::int64_t> lengths_;
  std::string last_trace_;
  bool is_counting_ = false;
  std::int64_t executed_ = 0;
};

void read_log(int log, bool has_thumb) {
  LogReader reader(has_thumb);
  std::vector<char> buffer(kPipeBytes);
  std::ptrdiff_t kept = 0;
  for (ssize_t length = 0; (length = read(log, &buffer[kept], buffer.size() - kept)) > 0;) {
    const std::ptrdiff_t filled = kept + length;
    std::string_view text(buffer.data(), filled);
    for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
      reader.read(text.substr(0, end + 1));
    kept = std::ssize(text);
    if (kept < filled) std::ranges::copy(text, buffer.begin());
    // QEMU writes line by line, and waking a reader for each would cost more than the line.
    if (length < kPipeBytes / 32) usleep(kPauseMicroseconds);
  }
}

int run(std::vector<const char*> command) {
  std::array<int, 2> log{};
  std::array<int, 2> counts{};
  if (command.empty()) throw std::runtime_error("expected QEMU's command line");
  if (pipe2(log.data(), O_CLOEXEC) != 0 || pipe2(counts.data(), O_CLOEXEC) != 0)
    throw std::runtime_error("cannot make a pipe");
  fcntl(log[0], F_SETPIPE_SZ, kPipeBytes);
  const pid_t reader = fork();
  if (reader < 0) throw std::runtime_error("cannot start a process");
  if (reader == 0) {
    dup2(counts[1], kCountDescriptor);
    for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, log[1]}) close(descriptor);
    read_log(log[0], std::string_view(command[0]).ends_with("qemu-arm"));
    return 0;
  }
  dup2(log[1], kLogDescriptor);
  dup2(counts[0], kCountDescriptor);
  // The filter leaves out the worker's own code, which is linked to lie below every shared library.
  const std::string file = "/proc/self/fd/" + std::to_string(kLogDescriptor);
  command.insert(command.begin() + 1, {"-d", "in_asm,exec,nochain", "-dfilter",
                                       "0x1000000..0xffffffffffffffff", "-D", file.c_str()});
  command.push_back(nullptr);
  execvp(command[0], const_cast<char* const*>(command.data()));
  throw std::runtime_error(std::string("cannot start ") + command[0]);
}

}  // namespace
}  // namespace fuselab::counter

int main(int argc, char** argv) try {
  return fuselab::counter::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "fuselab-count: %s\n", error.what());
  return 1;
}
