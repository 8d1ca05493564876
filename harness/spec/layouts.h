#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

inline constexpr double kLargestLayout = 0x1p32;

// The scope with i0 to i5, an element's coordinates, where those names are free.
Scope with_coordinates(Scope scope);

// An index cannot tell elements apart by a coordinate that it does not name.
std::size_t highest_rank_of(const LayoutSpec& layout);

// Reads `layouts`. The manifest's claims and padding are set.
void read_layouts(const JsonNode& root, Manifest& manifest, const Scope& scope);

// The tensor's buffer, in its layout if it has one. Throws ManifestError or NotLaunchable.
Buffer laid_out(const Binding& binding, std::size_t tensor);

}  // namespace fuselab
