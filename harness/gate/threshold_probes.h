#pragma once

#include "harness/gate/kernel_constants.h"
#include "harness/gate/probe_list.h"
#include "harness/spec/macros.h"

namespace fuselab {

struct ThresholdProbe {
  Case form;
  Shape extents;
  InputCoverage coverage = InputCoverage::one_kind;
};

// Cases that the variant claims on both sides of its constants: along each axis and numeric field of the
// form, and along pairs of them. `own` are the extents of the case that the form derives from. The likeliest
// and cheapest come first, until `share` of a fixed effort is spent. `builds` are those that the variant
// needs anyway, and the few further ones are added.
std::vector<ThresholdProbe> threshold_probes(const Variant& variant, const Case& form, const Shape& own,
                                             double share, std::set<Macros>& builds);

// The variant's macros for the case, with the quantization of ordinary values. None if it has no such.
Macros ordinary_macros(const Variant& variant, const Case& c);

}  // namespace fuselab
