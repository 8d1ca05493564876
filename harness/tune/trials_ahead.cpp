#include "harness/tune/trials_ahead.h"

#include "harness/support/parallel.h"

namespace fuselab {

bool TrialsAhead::prepare(const PlannedCase& planned) {
  Rig& rig = stages_.rig();
  const double own_bytes = Problem(planned.c).working_bytes();
  double bytes = own_bytes;
  for (const Pending& pending : pending_) bytes += pending.bytes;
  if (rig.device().info.type == protocol::DeviceType::cpu || pending_.size() >= rig.options().jobs / 4 ||
      bytes > physical_memory_bytes() / 3) {
    return false;
  }
  const auto make = [&rig, &planned] {
    std::shared_ptr<const Trial> trial;
    const std::vector<Variant> variants = usable_variants(planned, rig.device());
    if (variants.empty()) return trial;
    Candidate usual{variants.front()};
    for_each_subject(planned.c, {&usual}, Kinds::first, false, [&](const Subject& subject) {
      trial = rig.trials().get(subject.problem, {subject.kind, subject.allowances, rig.options().seed});
    });
    return trial;
  };
  pending_.push_back({own_bytes, std::async(std::launch::async, make)});
  return true;
}

void TrialsAhead::release() {
  if (!pending_.empty()) pending_.pop_front();
}

}  // namespace fuselab
