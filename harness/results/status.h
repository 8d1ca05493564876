#pragma once

#include "harness/support/text.h"

namespace fuselab {

enum class Status : std::uint8_t { pass, fail, build_error, crash, timeout, skipped };

inline const Names& status_names() {
  static const Names names{"pass", "fail", "build_error", "crash", "timeout", "skipped"};
  return names;
}

inline const std::string& name_of(Status status) { return status_names()[static_cast<std::size_t>(status)]; }
constexpr bool is_failure(Status status) { return status != Status::pass && status != Status::skipped; }

}  // namespace fuselab
