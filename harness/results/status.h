#pragma once

#include <cstdint>

#include "harness/support/text.h"

namespace fuselab {

// An enum that files hold has a `names_of`, with a name for each value in their order.
template <typename Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

const std::string& name_of(NamedEnum auto value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

enum class Status : std::uint8_t { pass, fail, build_error, crash, timeout, skipped };

inline const Names& names_of(Status /*any*/) {
  static const Names names{"pass", "fail", "build_error", "crash", "timeout", "skipped"};
  return names;
}

constexpr bool is_failure(Status status) { return status != Status::pass && status != Status::skipped; }

enum class FaultKind : std::uint8_t {
  // Of a kernel that ran, in the order of protocol::Finding.
  other,
  mismatch,
  unwritten,
  out_of_bounds,
  input_modified,
  nondeterministic,
  prepare,
  // Of a build error.
  compile,
  signature,
  manifest,
  // Of a crash or a timeout.
  signal,
  exit,
  memory,
  driver,
  timeout,
  // The variant is not for this device or case.
  feature,
  range,
  device_limit,
  local_size,
  // The variant should have been checked, and could not be.
  unchecked,
  sanitizer,
  // A Kernel Tuner cache says that it failed.
  replay,
};

inline const Names& names_of(FaultKind /*any*/) {
  static const Names names{
      "other",      "mismatch",  "unwritten", "out_of_bounds", "input_modified", "nondeterministic",
      "prepare",    "compile",   "signature", "manifest",      "signal",         "exit",
      "memory",     "driver",    "timeout",   "feature",       "range",          "device_limit",
      "local_size", "unchecked", "sanitizer", "replay"};
  return names;
}

}  // namespace fuselab
