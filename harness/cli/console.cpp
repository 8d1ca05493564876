#include "harness/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "harness/cli/summary.h"

namespace fuselab {
namespace {

constexpr std::size_t kBarWidth = 24;

int output_error = 0;

void put(std::FILE* stream, const std::string& text) {
  const bool is_written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!is_written && stream == stdout && errno != EPIPE) output_error = errno;
}

std::string duration_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  return whole < 90 ? fmt::format("{} s", whole) : fmt::format("{} min", (whole + 30) / 60);
}

}  // namespace

void print_line(std::string_view text) { put(stdout, printable(text) + "\n"); }

void print_warning(std::string_view text) { put(stderr, "fuselab: " + printable(text) + "\n"); }

void print_table(const std::vector<Names>& rows, std::string_view indent) {
  put(stdout, printable(table_text(rows, indent)));
}

std::optional<std::string> output_failure() {
  if (output_error == 0) return std::nullopt;
  return file_error("standard output", "write it", output_error).what();
}

Console::Console() : is_terminal_(isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0) {}

void Console::expect(double total) { total_ = std::max(total, 1.0); }

void Console::begin(const DeviceRecord& device) {
  device_ = device.id;
  cases_done_.clear();
  if (!is_terminal_) print_line(fmt::format("{}: {}", device.id, device.name));
  advance("starting", 0);
}

void Console::advance(std::string_view stage, double amount) {
  if (!is_terminal_) return;
  const std::scoped_lock lock(mutex_);
  const double share = std::clamp((done_ += amount) / total_, 0.0, 1.0);
  const std::string left =
      share > 0 ? duration_text(seconds_since(started_) * (1 - share) / share) + " left" : "starting";
  std::string line = fmt::format("[{:{}}] {:3.0f}%  {}  {} on {}",
                                 std::string(static_cast<std::size_t>(share * kBarWidth), '#'), kBarWidth,
                                 100 * share, left, stage, printable(device_));
  // A line that wraps cannot be drawn over.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1)
    line = line.substr(0, size.ws_col - 1);
  put(stderr, "\r" + line + "\033[K");
  shows_bar_ = true;
}

void Console::case_done(const std::string& id, const std::vector<const Result*>& results) {
  if (!is_terminal_ && cases_done_.insert(id).second) print_line(fmt::format("  {}: {}", id, tally(results)));
}

void Console::note(const std::string& line) {
  clear();
  print_line(line);
}

void Console::warn(const std::string& line) {
  clear();
  print_warning(line);
}

void Console::clear() {
  if (std::exchange(shows_bar_, false)) put(stderr, "\r\033[K");
}

}  // namespace fuselab
