#pragma once

#include "harness/gate/probe.h"

namespace fuselab {

// What cases must have in common to share their probes.
std::string probe_group_of(const Case& c);

// In terms. The bound of a longer sum of ordinary values could hide a lost term.
inline constexpr std::int64_t kShortSum = 512;

enum class InputCoverage : std::uint8_t {
  every_kind,
  // A probe of indexing alone, which one kind of input settles.
  one_kind,
  // Over a million elements: one kind of input, and no guard pages.
  large,
};

struct ProbeEntry {
  Probe probe;
  // Of the variants that the list was made for, those that need it; empty for all of them.
  std::set<Variant> only_for;
  InputCoverage coverage = InputCoverage::every_kind;
};

// The small cases that hold a kernel to its claims, derived from the cases of one probe group. The least
// work comes first, and those with other constants of the activation come last. A variant's probes do not
// depend on which others are in `variants`.
std::vector<ProbeEntry> list_probes(const Manifest& kernel, const std::vector<const Case*>& cases,
                                    const std::vector<Variant>& variants);

// A case without what ties it to its own extents: input files, and scales for each channel.
Case probe_form(Case c);

}  // namespace fuselab
