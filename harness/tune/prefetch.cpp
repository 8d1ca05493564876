#include "harness/tune/prefetch.h"

#include "harness/support/parallel.h"

namespace fuselab {

bool Prefetch::prepare(const PlannedCase& planned) {
  Rig& rig = stages_.rig();
  const double own_bytes = ResolvedCase(planned.c).working_bytes();
  double bytes = own_bytes;
  for (const Pending& pending : pending_) bytes += pending.bytes;
  if (rig.device().info.type == protocol::DeviceType::cpu || pending_.size() >= rig.options().jobs / 4 ||
      bytes > physical_memory_bytes() / 3) {
    return false;
  }
  const auto make = [&rig, &planned] {
    std::shared_ptr<const TestVector> test;
    const std::vector<Variant> variants = usable_variants(planned, rig.device());
    if (variants.empty()) return test;
    Candidate usual{variants.front()};
    for_each_input_group(planned.c, {&usual}, Kinds::first, false, [&](const InputGroup& group) {
      test = rig.test_vectors().get(group.resolved, {group.kind, group.allowances, rig.options().seed});
    });
    return test;
  };
  pending_.push_back({own_bytes, std::async(std::launch::async, make)});
  return true;
}

void Prefetch::release() {
  if (!pending_.empty()) pending_.pop_front();
}

}  // namespace fuselab
