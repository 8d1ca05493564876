#pragma once

#include <mutex>

#include "harness/gate/progress.h"
#include "harness/support/process.h"

namespace fuselab {

// Lines go to standard output, with control characters made harmless. A closed pipe is no error:
// the results file must still be written.
void print_line(std::string_view text = "");
void print_warning(std::string_view text);
void print_table(const std::vector<Names>& rows, std::string_view indent = "");

// Why standard output has lost lines, as on a full disk; nothing if it has not.
std::optional<std::string> output_failure();

// A terminal gets a bar with the time left, and a pipe a line for each finished case.
class Console final : public Progress {
 public:
  Console();
  ~Console() override { clear(); }

  void expect(double total) override;
  void begin(const DeviceRecord& device) override;
  void advance(std::string_view stage, double amount) override;
  void case_done(const std::string& id, const std::vector<const Result*>& results) override;
  void note(const std::string& line) override;
  void warn(const std::string& line) override;

  void clear();

 private:
  bool is_terminal_;
  bool shows_bar_ = false;
  double total_ = 1;
  double done_ = 0;
  Clock::time_point started_ = Clock::now();
  std::string device_;
  std::set<std::string> cases_done_;
  std::mutex mutex_;
};

}  // namespace fuselab
