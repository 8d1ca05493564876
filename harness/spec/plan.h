#pragma once

#include "harness/spec/config.h"
#include "harness/spec/ids.h"
#include "harness/spec/resolved_case.h"
#include "harness/spec/variant_space.h"

namespace fuselab {

inline constexpr double kMostVariants = 1e6;

struct PlannedCase {
  Case c;
  std::string id;
  // Those that the filter selects, each kernel's default first.
  std::vector<Variant> variants;
  // The filter or the choice of a shard took all of its variants, so nothing is owed for it. It still shapes
  // the probes.
  bool filtered_out = false;
  // For each kernel of the operator that has no variant here, why.
  Names exclusions;
  // The sentences of dropped_values for which this is the first case.
  Names dropped{};
  // The spaces that are too large to list. `variants` has only their defaults.
  std::vector<VariantSpace> unlisted{};
};

using Plan = std::vector<PlannedCase>;

// A search and a table can do without a list of the variants. A sweep needs them all.
enum class Listing : std::uint8_t { where_few, all };

// The distinct cases of the configs, with the variants that claim them. Throws InputError for a plan
// past the limits, and for a manifest whose expressions do not work out for a case. Only those whose id
// matches the filter are kept.
Plan make_plan(const std::vector<Config>& configs, const std::string& filter = "",
               Listing listing = Listing::where_few);

// Sentences on the values of parameters that a config or a user's manifest lists, and that `requires` rules
// out for every case. Filters and shards make no difference.
Names dropped_values(const Plan& plan);

// Keeps the listed variants whose id matches.
void apply_filter(Plan& plan, const std::string& filter);

// Deals the cases out in turn to `count` shards, and keeps those of one; `index` counts from 1.
void keep_shard(Plan& plan, std::int64_t index, std::int64_t count);

std::vector<Variant> variants_for(const PlannedCase& planned, Backend backend);

// Whether the variant's manifest claims the case.
bool claims(const Variant& variant, const Case& c);

}  // namespace fuselab
