#include "harness/device/far_shell.h"

#include <fmt/format.h>

#include "harness/device/host.h"

namespace fuselab {
namespace {

// A login script may print anything, so each answer is a line that starts with this.
constexpr std::string_view kAnswer = "fuselab-answer:";
constexpr std::string_view kFunctions = R"sh(umask 077
answer() {{ printf '\n{}%s\n' "$@"; }}
refuse() {{ printf '%s\n' "$1" >&2; answer refused; exit 1; }})sh";
// A launcher may wait in a queue.
constexpr double kSecondsToAnswer = 900;
constexpr double kSecondsToEnd = 5;

}  // namespace

FarShell::FarShell(const FarEnd& far) : far_(far) {
  Command command{far.launcher};
  command.arguments.emplace_back("sh");
  process_ = std::make_unique<Process>(command);
  run(fmt::format(kFunctions, kAnswer));
}

void FarShell::send(std::string_view bytes) {
  process_->write(std::as_bytes(std::span(bytes)), seconds_from_now(kSecondsToAnswer));
}

std::string FarShell::answer() {
  const Clock::time_point deadline = seconds_from_now(kSecondsToAnswer);
  bool is_refused = false;
  std::string last_line;
  std::string line;
  // Byte by byte, since what follows the last answer belongs to the worker.
  for (std::byte byte{}; !is_refused && process_->read({&byte, 1}, deadline) == Process::Transfer::done;) {
    if (static_cast<char>(byte) != '\n') {
      line += static_cast<char>(byte);
      continue;
    }
    is_refused = line == std::string(kAnswer) + "refused";
    if (line.starts_with(kAnswer) && !is_refused) return line.substr(kAnswer.size());
    if (!trim(line).empty()) last_line = trim(line);
    line.clear();
  }
  const std::optional<int> status = process_->wait(seconds_from_now(kSecondsToEnd));
  const std::string errors(trim(process_->take_errors()));
  if (is_refused) throw StartError(fmt::format("on {}: {}", far_.name, errors));
  const std::string ending = status ? fmt::format("ended with status {}", *status) : "gave no answer";
  // A login that is barred may say so on standard output.
  const std::string cause = !errors.empty()     ? ": " + errors
                            : last_line.empty() ? " and no message. " + far_.advice
                                                : fmt::format(" after \"{}\". {}", last_line, far_.advice);
  throw WorkerLost(fmt::format("cannot reach {}: {} {}{}", far_.name, far_.launcher.at(0), ending, cause));
}

}  // namespace fuselab
