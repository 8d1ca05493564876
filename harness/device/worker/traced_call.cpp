#include "harness/device/worker/traced_call.h"

#include <utility>

namespace fuselab::worker {
namespace {

// As in OpenCL C.
constexpr std::uint32_t kLocalFence = 1;
constexpr std::uint32_t kGlobalFence = 2;
// A switch of stacks takes as long as this many callbacks.
constexpr std::int64_t kStepsOfTurn = 16;

double gap_between(std::int64_t left, std::int64_t right) {
  return std::abs(static_cast<double>(left) - static_cast<double>(right));
}

}  // namespace

TracedCall::TracedCall(const TracedProgram& program, Observations& seen,
                       std::vector<AccessChecker::Region> regions, const Grid& grid, bool is_opencl)
    : program_(program),
      seen_(seen),
      accesses_(std::move(regions), seen.schedule.poisons, seen.trace.hazard),
      grid_(grid),
      is_opencl_(is_opencl) {
  seen.reached.resize(program.sites);
  seen.branches.resize(program.sites, {.site = -1});
  current = this;
}

void TracedCall::run(const std::function<void()>& body) {
  const std::int64_t groups = grid_.groups[0] * grid_.groups[1] * grid_.groups[2];
  if (!is_opencl_) accesses_.find_unseen_stores();
  for (std::int64_t position = 0; position < groups && seen_.trace.finished; ++position) {
    group_ = seen_.schedule.reversed ? groups - 1 - position : position;
    seen_.trace.finished = run_group(body);
    if (!is_opencl_) accesses_.find_unseen_stores();
  }
}

bool TracedCall::run_group(const std::function<void()>& body) {
  const std::int64_t items = grid_.local[0] * grid_.local[1] * grid_.local[2];
  if (items > Fibers::kMostItems) return false;
  accesses_.start_group(static_cast<std::uint32_t>(items));
  for (bool is_first = true;; is_first = false) {
    std::int32_t agreed = -1;
    for (std::int64_t position = 0; position < items; ++position) {
      item_ = seen_.schedule.reversed ? items - 1 - position : position;
      accesses_.start_turn();
      seen_.trace.steps += kStepsOfTurn;
      const bool has_ended = is_first ? fibers_.start(position, items, body) : fibers_.resume(position);
      accesses_.settle();
      if (!seen_.trace.finished) return false;
      const std::int32_t site = has_ended ? -1 : barrier_site_;
      if (position == 0) agreed = site;
      if (site == agreed) continue;
      accesses_.report(
          {protocol::HazardKind::divergent_barrier, std::max(site, agreed), std::min(site, agreed)});
      return false;
    }
    if (agreed < 0) return true;
    accesses_.pass_barrier((fences_ & kLocalFence) != 0, (fences_ & kGlobalFence) != 0);
  }
}

void TracedCall::cut_off() {
  seen_.trace.finished = false;
  fibers_.wait();
}

void TracedCall::count_steps(std::int64_t steps) {
  seen_.trace.steps += steps;
  if (seen_.trace.steps > seen_.schedule.most_steps) cut_off();
}

void TracedCall::enter_block(const void* from) {
  accesses_.settle();
  if (fibers_.has_overflowed()) cut_off();
  count_steps(1);
  const std::int32_t site = program_.site_of(from);
  if (site < 0) return;
  seen_.reached[site] = 1;
  if (protocol::Branch* branch = std::exchange(last_branch_, nullptr);
      branch != nullptr && branch->target != site)
    branch->target = branch->target == -1 ? site : protocol::Branch::kSeveral;
}

void TracedCall::compare(std::int64_t left, std::int64_t right, bool left_is_constant, const void* from) {
  const std::int32_t site = program_.site_of(from);
  if (site < 0) return;
  protocol::Branch& branch = seen_.branches[site];
  last_branch_ = &branch;
  if (branch.site < 0 || gap_between(left, right) < gap_between(branch.left, branch.right))
    branch = {site, left, right, left_is_constant, branch.target};
}

void TracedCall::access(const void* address, std::int64_t bytes, AccessChecker::Access access,
                        const void* from) {
  if (bytes == 0) return;
  if (std::exchange(stores_lanes_, false)) access = AccessChecker::Access::write_lanes;
  // A poisoned read changes the bytes for a moment, and only in memory that the kernel has written.
  auto* const data =
      static_cast<std::byte*>(const_cast<void*>(address));  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  const std::int64_t alignment = std::exchange(alignment_, 1);
  if (!Fibers::holds(address)) {
    if (const auto past = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % alignment);
        past != 0) {
      accesses_.report({.kind = protocol::HazardKind::misaligned,
                        .site = program_.site_of(from),
                        .is_write = access != AccessChecker::Access::read,
                        .position = past,
                        .bytes = alignment});
      cut_off();
    }
    if (!accesses_.check(data, bytes, access, program_.site_of(from), is_opencl_)) cut_off();
    return count_steps(1 + bytes / 8);
  }
  accesses_.settle();
  if (!Fibers::hits_red_zone(data, bytes)) return count_steps(1);
  accesses_.report({.kind = protocol::HazardKind::out_of_bounds,
                    .site = program_.site_of(from),
                    .is_write = access != AccessChecker::Access::read,
                    .space = protocol::Space::stack});
  cut_off();
}

void TracedCall::barrier(std::uint32_t fences, const void* from) {
  barrier_site_ = program_.site_of(from);
  fences_ = fences;
  fibers_.wait();
}

}  // namespace fuselab::worker
