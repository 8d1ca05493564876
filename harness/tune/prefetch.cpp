#include "harness/tune/prefetch.h"

#include "harness/support/parallel.h"

namespace fuselab {

bool Prefetch::prepare(const PlannedCase& planned) {
  const double own_bytes = ResolvedCase(planned.c).working_bytes();
  double bytes = own_bytes;
  for (const Pending& pending : pending_) bytes += pending.bytes;
  if (runner_.device().info.type == protocol::DeviceType::cpu ||
      pending_.size() >= runner_.options().jobs / 4 || bytes > physical_memory_bytes() / 3) {
    return false;
  }
  const auto make = [this, &planned] {
    const std::vector<Variant> variants = usable_variants(planned, runner_.device());
    const Job job = variants.empty() ? Job{} : runner_.job_for(planned, variants.front());
    return job.planned != nullptr && job.assessment().passing() ? runner_.test_vector_for(job, false)
                                                                : nullptr;
  };
  pending_.push_back({own_bytes, std::async(std::launch::async, make)});
  return true;
}

void Prefetch::release() {
  if (!pending_.empty()) pending_.pop_front();
}

}  // namespace fuselab
