#include "harness/engine/engine.h"

namespace fuselab {
namespace {

// Enough for batches and for every lane, and few enough that results come steadily.
constexpr std::size_t kWaveVariantsPerLane = 32;

std::size_t variants_of(const PlannedCase& planned, Backend backend) {
  return std::ranges::count(planned.variants, backend,
                            [](const Variant& variant) { return variant.kernel->backend; });
}

std::vector<Family> families_of(const std::vector<PlannedCase>& plan) {
  std::vector<Family> families;
  std::map<std::string, std::size_t> position_of;
  for (const PlannedCase& planned : plan) {
    const auto [position, is_new] = position_of.try_emplace(family_of(planned.c), families.size());
    (is_new ? families.emplace_back() : families[position->second]).push_back(&planned);
  }
  return families;
}

}  // namespace

std::size_t count_variants(const std::vector<PlannedCase>& plan, Backend backend) {
  std::size_t count = 0;
  for (const PlannedCase& planned : plan) count += variants_of(planned, backend);
  return count;
}

void run_on_device(const std::vector<PlannedCase>& plan, const EngineOptions& options, DeviceRecord& record,
                   Observer& observer) {
  const Backend backend = record.device.backend;
  Rig rig(record.device, options);
  record.compiler = rig.builder().toolchain().version();
  const std::unique_ptr<Rig> sanitizer =
      options.sanitize && backend == Backend::opencl ? Rig::for_sanitizer(options) : nullptr;

  std::vector<Family> families = families_of(plan);
  for (auto begin = families.begin(); begin != families.end();) {
    auto end = begin;
    for (std::size_t variants = 0; end != families.end() && variants < kWaveVariantsPerLane * options.jobs;
         ++end) {
      for (const PlannedCase* planned : *end) variants += variants_of(*planned, backend);
    }
    Wave(rig, sanitizer.get(), record, observer, {begin, end}).run();
    begin = end;
  }
}

}  // namespace fuselab
