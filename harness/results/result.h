#pragma once

#include "harness/check/explain.h"
#include "harness/device/device.h"
#include "harness/plan/ids.h"

namespace fuselab {

enum class Status : std::uint8_t { pass, fail, build_error, crash, timeout, skipped };

inline const Names& status_names() {
  static const Names names{"pass", "fail", "build_error", "crash", "timeout", "skipped"};
  return names;
}

inline const std::string& name_of(Status status) { return status_names()[static_cast<std::size_t>(status)]; }
constexpr bool is_failure(Status status) { return status != Status::pass && status != Status::skipped; }

// Why a variant did not pass.
struct Fault {
  std::string kind;
  std::string message;
  // The smallest case found that shows it, and the kind of input.
  std::optional<Case> smallest{};
  std::string input_kind{};
  std::optional<WrongElement> element{};
  std::string inputs{};
  Names patterns{};
  Names map{};
  std::string reproduce{};
};

// What the gate made of a variant.
struct Assessment {
  Status status = Status::pass;
  std::optional<Fault> fault;
  ErrorSummary error;
  std::int64_t probes = 0;
  // Sets of inputs on the case itself.
  std::int64_t trials = 0;
  // No launch so far has used a program that holds other variants too.
  bool built_alone = true;
  // Optional checks that were asked for, each with "passed" or why it was left out.
  std::map<std::string, std::string> extras;
  // Under emulation, the smaller case that stood in for a large one.
  std::optional<Case> shrunk_to;

  bool passing() const { return status == Status::pass; }
};

struct Timing {
  // Instructions under emulation, and otherwise nanoseconds.
  bool counted = false;
  std::int64_t median = 0;
  std::vector<std::int64_t> samples;
  std::int64_t threads = 1;
  // Of the device's copy rate.
  double share = 0;

  // Lower is better. A count cannot show what threads gain, so there the fewest come first.
  std::pair<std::int64_t, std::int64_t> standing() const { return {counted ? threads : 0, median}; }
};

struct Result {
  std::string id;
  std::string device;
  const Case* c = nullptr;
  Variant variant;
  Assessment assessment;
  std::optional<Timing> timing{};
  // Why a variant that passed has no timing.
  std::string timing_refused{};
  // The reason from --known-failures.
  std::optional<std::string> known_failure{};
};

struct DeviceRecord {
  Device device;
  std::string compiler;
  // Bytes read and written for each nanosecond, or for each instruction under emulation; 0 if not measured.
  double copy_rate = 0;
  std::int64_t copy_bytes = 0;
};

struct RunRecord {
  std::string command;
  std::string started;
  std::uint64_t seed = 1;
  bool complete = false;
  Names configs;
  std::string commit;
  double seconds = 0;
  // What makes the run exit 3.
  Names problems;
  std::vector<DeviceRecord> devices;
  std::vector<Result> results;
};

}  // namespace fuselab
