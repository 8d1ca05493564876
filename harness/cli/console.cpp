#include "harness/cli/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace fuselab {
namespace {

constexpr std::size_t kBarWidth = 24;

void put(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

std::string duration_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  return whole < 90 ? fmt::format("{} s", whole) : fmt::format("{} min", (whole + 30) / 60);
}

}  // namespace

void print_line(std::string_view text) { put(stdout, printable(text) + "\n"); }
void print_warning(std::string_view text) { put(stderr, "fuselab: " + printable(text) + "\n"); }

std::string table_text(const std::vector<Names>& rows, std::string_view indent) {
  std::string text;
  std::vector<std::size_t> widths;
  for (const Names& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Names& row : rows) {
    std::string line(indent);
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", row[column], widths[column] + 2);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void print_table(const std::vector<Names>& rows, std::string_view indent) {
  put(stdout, printable(table_text(rows, indent)));
}

ProgressBar::ProgressBar(double total)
    : visible_(isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0), total_(std::max(total, 1.0)) {}

void ProgressBar::advance(std::string_view stage, double amount) {
  done_ += amount;
  if (!visible_) return;
  const double share = std::clamp(done_ / total_, 0.0, 1.0);
  const double elapsed = std::chrono::duration<double>(Clock::now() - started_).count();
  const std::string left = share > 0 ? duration_text(elapsed * (1 - share) / share) + " left" : "starting";
  std::string line =
      fmt::format("[{:{}}] {:3.0f}%  {}  {}", std::string(static_cast<std::size_t>(share * kBarWidth), '#'),
                  kBarWidth, 100 * share, left, printable(stage));
  // A line that wraps cannot be drawn over.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1)
    line = line.substr(0, size.ws_col - 1);
  put(stderr, "\r" + line + "\033[K");
}

void ProgressBar::clear() const {
  if (visible_) put(stderr, "\r\033[K");
}

}  // namespace fuselab
