#pragma once

#include <nlohmann/json.hpp>

#include "harness/results/status.h"
#include "harness/spec/json_node.h"
#include "harness/support/statistics.h"
#include "reference/tensor/expected.h"

namespace fuselab {

inline constexpr std::array<const char*, 2> kYardsticks{"compute", "memory"};

struct Timing {
  // Instructions under emulation, and otherwise nanoseconds.
  bool counted = false;
  std::int64_t median = 0;
  Samples samples;
  std::int64_t threads = 1;
  // Of the device's copy rate.
  double share = 0;
  // Of the first output; 0 if a file does not say.
  std::int64_t elements = 0;
  // On a CPU, for each sample: the times of the fixed work that followed it, in the order of kYardsticks.
  std::array<Samples, 2> yardsticks{};

  const char* unit() const { return counted ? "instructions" : "ns"; }
  // Lower is better. A count cannot show what threads gain, so there the fewest come first.
  std::pair<std::int64_t, std::int64_t> standing() const { return {counted ? threads : 0, median}; }
};

Timing read_timing(const JsonNode& node);

// Such as "12.5 us", or a bare count.
std::string cost_text(double cost, bool counted);

// One variant on one case and device, as files hold it. The members are what fuselab's own commands
// read of it; `text` is all of it.
struct Result {
  std::string id;
  std::string case_id;
  std::string device;
  std::string op;
  std::string dtype;
  std::string kernel;
  std::string source_hash;
  Status status = Status::pass;
  std::string fault_kind;
  std::string fault_message;
  // The whole fault for people: its message, the smallest case, the inputs, the map and the command.
  Names fault_lines;
  // Equal for results that fail in the same way, whatever their parameters and values.
  std::string fault_signature;
  std::optional<std::string> known_failure;
  ErrorSummary error;
  std::int64_t probes = 0;
  std::int64_t input_sets = 0;
  bool built_alone = true;
  // Deeper checks that were asked for and not made, each with the reason.
  Names left_out;
  std::optional<Timing> timing;
  // Why a variant that passed has no timing.
  std::string timing_refused;
  bool is_default = false;
  // `tune` chose it for its case.
  bool is_winner = false;
  // A hash of what decided the verdict besides the case and the kernel: the command, seed and device.
  std::string conditions;
  std::string text;

  std::string variant() const { return id.starts_with(case_id + "/") ? id.substr(case_id.size() + 1) : id; }
  Json json() const { return Json::parse(text); }
};

// Throws InputError, with the place, for one that is not a result.
Result read_result(const JsonNode& node);
Result to_result(Json object);
// The same result under another id of its device.
Result on_device(Result result, const std::string& device);

}  // namespace fuselab
