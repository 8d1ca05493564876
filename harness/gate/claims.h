// What a manifest claims beyond one case, and so what its probes may vary.
#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

// In multiply-adds.
constexpr double kMostProbeWork = 3e5;

// What the kernel lists, or else what the operator suggests.
std::vector<FieldValue> values_of(const Manifest& kernel, const Field& field, const Case& c);
// The case in place, strided in several ways, and neither, as far as the kernel claims those.
std::vector<Case> memory_forms(const Manifest& kernel, const Case& c);
// The operator's other forms, up to the rank that the manifest can describe.
std::vector<Case> other_forms(const Manifest& kernel, const Case& c);
// The block sizes that the manifest states or implies.
std::set<std::int64_t> tile_sizes(const Variant& variant, const Case& c);

}  // namespace fuselab
