#pragma once

#include <optional>
#include <string>

#include "harness/results/status.h"

namespace fuselab {

struct SanitizerFinding {
  // Either out_of_bounds or nondeterministic, and `other` where Oclgrind itself gave up.
  FaultKind kind = FaultKind::other;
  std::string message;
};

// The first finding among what Oclgrind printed, which a kernel's own output may be mixed with.
std::optional<SanitizerFinding> read_sanitizer_report(const std::string& printed);

}  // namespace fuselab
