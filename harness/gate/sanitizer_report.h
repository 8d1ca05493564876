#pragma once

#include <optional>
#include <string>

namespace fuselab {

struct SanitizerFinding {
  // A fault's kind: out_of_bounds or nondeterministic. Empty where Oclgrind itself gave up.
  std::string kind;
  std::string message;
};

// The first finding among what Oclgrind printed, which a kernel's own output may be mixed with.
std::optional<SanitizerFinding> read_sanitizer_report(const std::string& printed);

}  // namespace fuselab
