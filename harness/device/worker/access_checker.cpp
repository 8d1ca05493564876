#include "harness/device/worker/access_checker.h"

#include <cstdlib>
#include <utility>

namespace fuselab::worker {

using protocol::HazardKind;
using protocol::Space;

// As a float of any size, this is NaN.
constexpr std::byte kUninitialised{0xff};

AccessChecker::AccessChecker(std::vector<Region> regions, bool poisons, protocol::Hazard& hazard)
    : poisons_(poisons), hazard_(hazard) {
  std::ranges::sort(regions, {}, &Region::data);
  for (Region& region : regions) {
    Tracked& tracked = regions_.emplace_back(Tracked{std::move(region)});
    if (!tracked.is_shared) continue;
    tracked.cells = {static_cast<Cell*>(std::calloc(tracked.bytes + 1, sizeof(Cell))), std::free};
    if (!tracked.cells) throw Refusal(protocol::Refusal::beyond_limits, "there is not enough memory");
  }
}

void AccessChecker::start_group(std::uint32_t items) {
  items_ = items;
  group_start_ = local_start_ = global_start_ = turn_ + 1;
  is_synchronised_ = false;
}

void AccessChecker::pass_barrier(bool fences_local, bool fences_global) {
  if (fences_local) local_start_ = turn_ + 1;
  if (fences_global) global_start_ = turn_ + 1;
}

void AccessChecker::report(protocol::Hazard hazard) {
  if (hazard.kind > hazard_.kind) hazard_ = std::move(hazard);
}

AccessChecker::Tracked* AccessChecker::region_near(const std::byte* address) {
  const auto next = std::ranges::upper_bound(regions_, address, {}, &Region::data);
  if (next == regions_.begin()) return next == regions_.end() ? nullptr : &*next;
  Tracked& before = *std::prev(next);
  const std::int64_t past = address - before.data - before.bytes;
  return next != regions_.end() && next->data - address <= past ? &*next : &before;
}

// Whether what that turn did comes before this one under every schedule.
bool AccessChecker::is_ordered(std::uint32_t turn, const Region& region) const {
  const bool is_local = region.space == Space::local;
  if (turn < group_start_) return turn == 0 || is_local;
  return turn == turn_ || turn < (is_local ? local_start_ : global_start_) || (turn_ - turn) % items_ == 0;
}

void AccessChecker::note(HazardKind kind, const Pending& access, std::uint32_t other_turn,
                         std::int32_t other_site) {
  if (kind <= hazard_.kind) return;
  const Region& region = *access.region;
  hazard_ = {kind,
             access.site,
             other_site,
             access.access != Access::read,
             other_turn < group_start_,
             region.space,
             region.buffer,
             region.name,
             access.offset,
             region.bytes};
}

void AccessChecker::read(const Pending& access, std::int64_t bytes) {
  const Tracked& region = *access.region;
  std::byte* const data = region.data + access.offset;
  const bool is_local = region.space == Space::local;
  for (std::int64_t at = 0; at < bytes; ++at) {
    Cell& cell = region.cells.get()[access.offset + at];
    if (is_ordered(cell.reader, region)) {
      cell.reader = turn_;
      cell.read_site = access.site;
    }
    if (is_local && cell.writer < group_start_) {
      note(HazardKind::uninitialised, access, turn_, -1);
      data[at] = kUninitialised;
      if (pending_.region != nullptr) before_[at] = kUninitialised;
    }
    const bool is_recent = cell.writer >= (is_local ? local_start_ : global_start_);
    const bool is_contested = cell.is_contested && is_recent;
    if (!is_contested && is_ordered(cell.writer, region)) continue;
    const bool may_be_ordered = cell.is_atomic || (is_synchronised_ && !is_local);
    if (!is_contested) {
      note(may_be_ordered ? HazardKind::atomic_order : HazardKind::read_after_write, access, cell.writer,
           cell.write_site);
    }
    if (!poisons_ || may_be_ordered) continue;
    if (pending_.region == nullptr) before_.assign(data, data + bytes);
    pending_ = access;
    data[at] = ~data[at];
  }
}

void AccessChecker::write(const Pending& access, std::int64_t offset, bool changes) {
  const Tracked& region = *access.region;
  Cell& cell = region.cells.get()[offset];
  const bool is_atomic = access.access == Access::atomic;
  const bool is_local = region.space == Space::local;
  const bool is_first = is_local && cell.writer < group_start_;
  const bool races = !is_ordered(cell.writer, region);
  const bool is_own = cell.writer == turn_;
  // Storing the value that all can see already is the same as not storing. Without poison, outputs are stale.
  if (!changes && !races && !is_first && poisons_) return;
  const bool may_be_ordered = is_atomic || (is_synchronised_ && !is_local);
  if (!is_ordered(cell.reader, region)) {
    note(may_be_ordered ? HazardKind::atomic_order : HazardKind::write_after_read, access, cell.reader,
         cell.read_site);
  }
  if (races && changes) {
    note(may_be_ordered ? HazardKind::atomic_order : HazardKind::write_after_write, access, cell.writer,
         cell.write_site);
  }
  if (is_first && is_atomic) note(HazardKind::uninitialised, access, turn_, -1);
  cell.has_two_writers = !may_be_ordered && (races || (is_own && cell.has_two_writers));
  cell.is_contested = cell.has_two_writers && (changes || cell.is_contested);
  cell.writer = turn_;
  cell.write_site = access.site;
  cell.is_atomic = is_atomic;
}

bool AccessChecker::check(std::byte* address, std::int64_t bytes, Access access, std::int32_t site,
                          bool must_have_region) {
  settle();
  Tracked* const region = region_near(address);
  if (region == nullptr) return !must_have_region;
  const Pending now{region, address - region->data, access, site};
  if (now.offset < 0 || now.offset + bytes > region->bytes) {
    if (!must_have_region && (now.offset < 0 || now.offset >= region->bytes + region->red_zone)) return true;
    note(HazardKind::out_of_bounds,
         {region, now.offset < 0 ? now.offset : std::max(now.offset, region->bytes), access, site}, turn_,
         -1);
    return false;
  }
  if (!region->is_shared) return true;
  if (access == Access::read) {
    read(now, bytes);
    return true;
  }
  // Memory that the group has not written gets the value that a read would find.
  const bool keeps_some = access != Access::write && region->space == Space::local;
  for (std::int64_t at = 0; keeps_some && at < bytes; ++at) {
    if (region->cells.get()[now.offset + at].writer < group_start_) address[at] = kUninitialised;
  }
  before_.assign(address, address + bytes);
  pending_ = now;
  return true;
}

void AccessChecker::settle_pending() {
  const Pending access = std::exchange(pending_, {});
  std::byte* const data = access.region->data + access.offset;
  for (std::int64_t at = 0; at < std::ssize(before_); ++at) {
    const bool changes = data[at] != before_[at];
    if (access.access == Access::read) {
      // A store with no callback may have come since.
      if (data[at] == ~before_[at]) data[at] = before_[at];
    } else if (changes || access.access != Access::write_lanes) {
      write(access, access.offset + at, changes);
    }
  }
}

void AccessChecker::find_unseen_stores() {
  settle();
  for (Tracked& region : regions_) {
    if (!region.is_shared) continue;
    const std::span<const std::byte> now(region.data, region.bytes);
    for (auto at = now.begin(); !region.snapshot.empty(); ++at) {
      at = std::mismatch(at, now.end(), region.snapshot.begin() + (at - now.begin())).first;
      if (at == now.end()) break;
      const Pending access{&region, at - now.begin(), Access::write, -1};
      if (region.cells.get()[access.offset].writer != turn_) write(access, access.offset, true);
    }
    region.snapshot.assign(now.begin(), now.end());
  }
}

}  // namespace fuselab::worker
