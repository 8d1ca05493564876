#pragma once

#include "harness/gate/explain.h"
#include "harness/results/result.h"
#include "harness/spec/ids.h"

namespace fuselab {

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
};

// What the gate made of a variant.
struct Assessment {
  Status status = Status::pass;
  std::optional<Fault> fault;
  ErrorSummary error;
  std::int64_t probes = 0;
  // Sets of inputs on the case itself.
  std::int64_t input_sets = 0;
  // No launch so far has used a program that holds other variants too.
  bool built_alone = true;
  // Optional checks that were asked for, each with "passed" or why it was left out.
  std::map<std::string, std::string> extras;
  // Under emulation, the smaller case that stood in for a large one.
  std::optional<Case> shrunk_to;
  // Why a variant that passed has no timing.
  std::string timing_refused;

  bool passing() const { return status == Status::pass; }
};

// All that the engine has found out about a variant on a case.
struct Evaluation {
  const Case& c;
  const Variant& variant;
  const Assessment& assessment;
  const std::optional<Timing>& timing;
  // Further members of the result.
  Json notes = Json::object();
};

Json result_json(const Evaluation& evaluation, const std::string& device);
Json parameters_json(const Variant& variant);
Json error_json(const ErrorSummary& error);

// What a stored result says of a variant, so that a resumed run can go on from it.
Assessment assessment_of(const Result& result);

}  // namespace fuselab
