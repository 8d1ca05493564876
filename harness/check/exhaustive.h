#pragma once

#include "harness/check/probe.h"
#include "harness/check/trial.h"

namespace fuselab {

// Values that a trial runs through in order, in place of drawn ones.
struct ValueSweep {
  std::string label;
  // For each of the operator's first inputs; all have the same length.
  std::vector<std::vector<double>> values;

  // Takes the case's form, and enough elements to hold every value.
  Probe probe(const Case& c) const;
  Trial trial(const Problem& problem, Recipe recipe) const;
};

// Every 8-bit and f16 input and a dense sweep of f32 for a unary operator; every pair of 8-bit
// inputs for a binary one; nothing for others.
std::vector<ValueSweep> value_sweeps(const Case& c, const Manifest& kernel);

// A problem with a tensor past 2 GiB, made of `period` repeated along its first axis.
struct HugeProblem {
  Problem period;
  Problem whole;
};

std::optional<HugeProblem> huge_problem(const Case& c, const Variant& variant);

}  // namespace fuselab
