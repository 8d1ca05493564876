#include "harness/gate/sanitizer_report.h"

#include <algorithm>

#include "harness/support/text.h"

namespace fuselab {

std::optional<SanitizerFinding> read_sanitizer_report(const std::string& printed) {
  // A report is a headline, then lines that start with a tab, of which one names the kernel.
  const Names lines = split_lines(printed);
  const auto kernel =
      std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("\tKernel:"); });
  if (kernel == lines.end()) return std::nullopt;
  auto headline = kernel;
  while (headline != lines.begin() && (headline->empty() || headline->starts_with('\t'))) --headline;

  const bool is_access = headline->starts_with("Invalid read") || headline->starts_with("Invalid write") ||
                         headline->starts_with("Index") || headline->starts_with("Invalid memory");
  const bool gave_up = printed.find("OCLGRIND FATAL ERROR") != std::string::npos;
  SanitizerFinding finding{gave_up     ? FaultKind::other
                           : is_access ? FaultKind::out_of_bounds
                                       : FaultKind::nondeterministic,
                           "Oclgrind: " + *headline};
  for (auto line = kernel; line != lines.end() && (line->empty() || line->starts_with('\t')); ++line) {
    if (line->starts_with("\tAt line"))
      finding.message.append("; a").append(line->substr(2, line->size() - 3));
  }
  return finding;
}

}  // namespace fuselab
