#pragma once

#include "harness/gate/probe_list.h"

namespace fuselab {

// A variant's probes for a check that cannot afford them all. Each is in one tier, with the least work first.
struct ProbeTiers {
  // Each brings a new form, value of a field, or order of magnitude on an axis.
  std::vector<ProbeEntry*> forms;
  // Each has the largest extent on an axis, the largest of a tensor, or the longest sum.
  std::vector<ProbeEntry*> extremes;
  // Each brings a new extent on an axis.
  std::vector<ProbeEntry*> sizes;
  // These are in an order that spreads any first few over them all.
  std::vector<ProbeEntry*> others;
};

ProbeTiers tiers_of(std::vector<ProbeEntry>& probes, const Variant& variant);

}  // namespace fuselab
