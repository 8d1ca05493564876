#pragma once

#include "harness/results/fault.h"
#include "harness/results/timing.h"
#include "harness/spec/ids.h"
#include "reference/tensor/expected.h"

namespace fuselab {

// The lines of a kernel's source that hold code, and how many of them some launch ran.
struct LineCoverage {
  std::int64_t reached = 0;
  std::int64_t total = 0;
  // Such as "conv.cl:40-43".
  Names never_ran{};

  static void fields(auto& self, auto& io) {
    io("reached", self.reached, Key::written);
    io("total", self.total, Key::written);
    io("never_ran", self.never_ran);
  }
};

// What the gate made of a variant on a case.
struct Assessment {
  Status status = Status::pass;
  std::optional<Fault> fault;
  ErrorSummary error;
  std::int64_t probes = 0;
  // Sets of inputs on the case itself.
  std::int64_t input_sets = 0;
  // The elements in those that had no finite bound.
  std::int64_t unbounded = 0;
  // In elements, of all launches that passed.
  std::int64_t largest_tensor = 0;
  // No launch so far has used a program that holds other variants too.
  bool built_alone = true;
  // The verdict is that of an earlier run.
  bool reused = false;
  // Checks that not every variant gets, each with "passed", "failed", or kLeftOut and the reason.
  std::map<std::string, std::string> extras;
  // Under emulation, the smaller case that stood in for a large one.
  std::optional<CaseRecord> shrunk_to;
  std::optional<LineCoverage> lines;
  std::optional<Timing> timing;
  // Why a variant that passed has no timing.
  std::string timing_refused;

  static constexpr std::string_view kLeftOut = "left out: ";

  bool passing() const { return status == Status::pass; }
  void leave_out(const std::string& check, const std::string& reason) {
    extras[check] = std::string(kLeftOut) + reason;
  }
  void stop(Status outcome, Fault cause) {
    status = outcome;
    fault = std::move(cause);
    timing.reset();
  }
};

// A variant as results and tables name it, with all that its use depends on.
struct VariantRecord {
  std::string kernel;
  Json parameters = Json::object();
  std::string source_hash{};
  // Empty for a built-in kernel.
  Path manifest{};
  // Empty for a built-in operator.
  Path operator_file{};
  Names features{};
  // As the manifest states them.
  Json allowances{};
  // A condition on the extents s0, s1 and so on, under which it serves another shape.
  std::string valid_for{};

  // Such as "vec_size=4,local_x=64".
  std::string parameters_text() const;
  // The kernel and the parameters, whatever their order.
  std::string key() const;

  static void fields(auto& self, auto& io) {
    io("kernel", self.kernel, Key::required);
    io("parameters", self.parameters, Key::required);
    io("source_hash", self.source_hash);
    io("manifest", self.manifest);
    io("operator", self.operator_file);
    io("features", self.features);
    io("allowances", self.allowances);
    io("valid_for", self.valid_for);
  }
};

// Without the hash and the condition, which depend on the case.
VariantRecord record_of(const Variant& variant);

enum class TuningVerdict : std::uint8_t { faster, default_is_best, tie, noisy, no_default, unchallenged };

inline const Names& names_of(TuningVerdict /*any*/) {
  static const Names names{"faster", "default", "tie", "noisy", "no_default", "unchallenged"};
  return names;
}

// How the winner of a search compares with the default.
struct Tuning {
  TuningVerdict verdict = TuningVerdict::no_default;
  std::int64_t evaluated = 0;
  std::int64_t space = 0;
  double gain = 0;
  std::vector<double> interval{};
  // The space was not listed, so `space` includes what `requires` rules out.
  bool space_is_bound = false;

  static void fields(auto& self, auto& io) {
    io("verdict", self.verdict, Key::required);
    io("evaluated", self.evaluated);
    io("space", self.space);
    io("space_is_bound", self.space_is_bound);
    io("gain", self.gain);
    io("interval", self.interval);
  }
};

enum class Match : std::uint8_t { exact, nearest, default_variant };

inline const Names& names_of(Match /*any*/) {
  static const Names names{"exact", "nearest", "default"};
  return names;
}

// How a table came to a variant.
struct TableMatch {
  Match match = Match::default_variant;
  // The case that a nearest entry was measured on, and why the entry no longer holds.
  std::string from{};
  std::string stale{};

  static void fields(auto& self, auto& io) {
    io("match", self.match);
    io("from", self.from);
    io("stale", self.stale);
  }
};

// One variant on one case and device.
struct Result : Assessment {
  std::string id;
  std::string case_id;
  std::string device;
  CaseRecord c;
  VariantRecord variant;
  // In a graph, the node's name.
  std::string node;
  bool is_default = false;
  // `tune` chose it for its case.
  bool is_winner = false;
  std::optional<Tuning> tuning;
  std::optional<TableMatch> table;
  // The reason that a file of known failures gives.
  std::optional<std::string> known_failure;
  // The fingerprint of the run and the device.
  std::string conditions;
  // Of the compiler and the choice of processors. With others, a result is out of date.
  std::string setup;

  // The id without the case.
  std::string variant_id() const {
    return id.starts_with(case_id + "/") ? id.substr(case_id.size() + 1) : id;
  }
  // What results are matched by. An id follows the order of a manifest's keys, and this does not.
  std::string key() const;
  // Equal for results that fail in the same way, whatever their sizes and values.
  std::string fault_signature() const;

  static void fields(auto& self, auto& io) {
    io("id", self.id, Key::required);
    io("device", self.device, Key::required);
    io("case", self.c, Key::required);
    io("case_id", self.case_id);
    VariantRecord::fields(self.variant, io);
    io("node", self.node);
    io("status", self.status, Key::required);
    io("fault", self.fault);
    if (self.fault) io("reproduce", self.fault->reproduce);
    io("known_failure", self.known_failure);
    // A replay has run no kernel, and a graph's verdict on a fusion or an output has no source.
    io.group("error", self.status != Status::skipped && self.device != "replay", [&](auto& inner) {
      inner("max_abs", self.error.max_abs, Key::written);
      inner("max_ulp", self.error.max_ulp, Key::written);
      inner("bound_used", self.error.bound_used, Key::written);
    });
    io.group("checked", self.status != Status::skipped && !self.variant.source_hash.empty(),
             [&](auto& inner) {
               std::string built = self.built_alone ? "alone" : "in a batch";
               inner("probes", self.probes, Key::written);
               inner("input_sets", self.input_sets, Key::written);
               inner("unbounded", self.unbounded);
               inner("largest_tensor", self.largest_tensor);
               inner("built", built);
               inner("reused", self.reused);
               inner.others(self.extras, {"built"});
               inner("shrunk_to", self.shrunk_to);
               inner("lines", self.lines);
               if constexpr (requires { self.built_alone = true; }) self.built_alone = built == "alone";
             });
    io("timing", self.timing);
    io("timing_refused", self.timing_refused);
    io("default", self.is_default);
    io("winner", self.is_winner);
    io("tuning", self.tuning);
    io("table", self.table);
    io("conditions", self.conditions);
    io("setup", self.setup);
  }

  void validate();
};

// The Result::key of a variant on a case.
std::string result_key(const std::string& case_id, const std::string& variant_id);

}  // namespace fuselab
