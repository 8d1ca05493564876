#include "harness/gate/engine.h"

namespace fuselab {
namespace {

// Enough for batches and for every lane, and few enough that results come steadily.
constexpr std::size_t kWaveVariantsPerLane = 96;

std::size_t variants_of(const PlannedCase& planned, Backend backend) {
  return std::ranges::count(planned.variants, backend,
                            [](const Variant& variant) { return variant.kernel->backend; });
}

}  // namespace

std::vector<ProbeGroup> probe_groups_of(const Plan& plan) {
  std::vector<ProbeGroup> families;
  std::map<std::string, std::size_t> position_of;
  for (const PlannedCase& planned : plan) {
    const auto [position, is_new] = position_of.try_emplace(probe_group_of(planned.c), families.size());
    (is_new ? families.emplace_back() : families[position->second]).push_back(&planned);
  }
  return families;
}

std::size_t count_variants(const Plan& plan, Backend backend) {
  std::size_t count = 0;
  for (const PlannedCase& planned : plan) count += variants_of(planned, backend);
  return count;
}

void run_on_device(const Plan& plan, Stages& stages) {
  const Backend backend = stages.rig().device().backend;
  const std::size_t jobs = stages.rig().options().jobs;
  std::vector<ProbeGroup> families = probe_groups_of(plan);
  for (auto begin = families.begin(); begin != families.end();) {
    auto end = begin;
    for (std::size_t variants = 0; end != families.end() && variants < kWaveVariantsPerLane * jobs; ++end) {
      for (const PlannedCase* planned : *end) variants += variants_of(*planned, backend);
    }
    Wave(stages, {begin, end}).run();
    begin = end;
  }
}

}  // namespace fuselab
