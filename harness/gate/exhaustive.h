#pragma once

#include "harness/gate/probe.h"
#include "harness/gate/test_vector.h"

namespace fuselab {

// Values that a test vector runs through in order, in place of drawn ones.
struct ValueSweep {
  std::string label;
  // For each of the operator's first inputs; all have the same length.
  std::vector<std::vector<double>> values;

  // Takes the case's form, and enough elements to hold every value.
  Probe probe(const Case& c) const;
  TestVector test(const ResolvedCase& resolved, InputSpec spec) const;
};

// Every 8-bit and f16 input and a dense sweep of f32 for a unary operator; every pair of 8-bit
// inputs for a binary one; nothing for others.
std::vector<ValueSweep> value_sweeps(const Case& c, const Manifest& kernel);

// A case with a tensor past 2 GiB, made of `period` repeated along one axis.
struct HugeCase {
  ResolvedCase period;
  ResolvedCase whole;
};

std::optional<HugeCase> huge_case(const Case& c, const Variant& variant);

}  // namespace fuselab
