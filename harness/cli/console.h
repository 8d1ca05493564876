#pragma once

#include "harness/support/process.h"

namespace fuselab {

// Lines go to standard output, with control characters made harmless. A closed pipe is no error:
// the results file must still be written.
void print_line(std::string_view text = "");
void print_warning(std::string_view text);

// Columns are as wide as their widest cell. The first row is the heading.
std::string table_text(const std::vector<Names>& rows, std::string_view indent);
void print_table(const std::vector<Names>& rows, std::string_view indent = "");

// A bar with the time left, where standard error is a terminal; nothing otherwise.
class ProgressBar {
 public:
  explicit ProgressBar(double total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void expect(double total) { total_ = std::max(total, 1.0); }
  bool visible() const { return visible_; }
  void advance(std::string_view stage, double amount);
  void clear() const;

 private:
  bool visible_;
  double total_;
  double done_ = 0;
  Clock::time_point started_ = Clock::now();
};

}  // namespace fuselab
