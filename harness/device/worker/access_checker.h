#pragma once

#include <span>

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Finds the hazards among the memory accesses of one call. The work-items run one at a time, each up to its
// next barrier, which is a turn. Every shared byte remembers the turns that last read and wrote it.
class AccessChecker {
 public:
  // With write_lanes, only the bytes that change are stored.
  enum class Access : std::uint8_t { read, write, atomic, write_lanes };

  struct Region {
    std::byte* data = nullptr;
    std::int64_t bytes = 0;
    // The bytes after it that belong to nothing else.
    std::int64_t red_zone = 0;
    protocol::Space space = protocol::Space::buffer;
    std::int32_t buffer = -1;
    std::string name{};
    // Work-items can race on it.
    bool is_shared = false;
  };

  AccessChecker(std::vector<Region> regions, bool poisons, protocol::Hazard& hazard);

  void start_group(std::uint32_t items);
  void start_turn() { ++turn_; }
  // Finds the stores that had no callback, as GCC leaves out one that follows a load of the same place.
  void find_unseen_stores();
  // All items have reached a barrier with these fences.
  void pass_barrier(bool fences_local, bool fences_global);
  // The group has used a fence or an atomic on global memory, with which it may have synchronised.
  void synchronise() { is_synchronised_ = true; }

  // False if the access leaves its region, or if it has none and `must_have_region`.
  bool check(std::byte* address, std::int64_t bytes, Access access, std::int32_t site, bool must_have_region);
  // Looks at what the last access did. The callback comes before the access, so this must follow it.
  void settle() {
    if (pending_.region != nullptr) settle_pending();
  }
  void report(protocol::Hazard hazard);

 private:
  struct Cell {
    std::uint32_t writer;
    std::uint32_t reader;
    std::int32_t write_site;
    std::int32_t read_site;
    // Unordered turns have written it, and they have written different values.
    bool has_two_writers;
    bool is_contested;
    bool is_atomic;
  };
  struct Tracked : Region {
    // Zeroed pages cost nothing until they are touched, and a launch that is cut off touches few.
    std::unique_ptr<Cell, void (*)(void*)> cells{nullptr, nullptr};
    Bytes snapshot{};
  };
  struct Pending {
    Tracked* region = nullptr;
    std::int64_t offset = 0;
    Access access = Access::read;
    std::int32_t site = -1;
  };

  Tracked* region_near(const std::byte* address);
  bool is_ordered(std::uint32_t turn, const Region& region) const;
  void note(protocol::HazardKind kind, const Pending& access, std::uint32_t other_turn,
            std::int32_t other_site);
  void read(const Pending& access, std::int64_t bytes);
  void write(const Pending& access, std::int64_t offset, bool changes);
  void settle_pending();

  // By address.
  std::vector<Tracked> regions_;
  bool poisons_;
  protocol::Hazard& hazard_;
  std::uint32_t turn_ = 0;
  std::uint32_t items_ = 1;
  // The first turns of the group, and since its last fence of each kind.
  std::uint32_t group_start_ = 1;
  std::uint32_t local_start_ = 1;
  std::uint32_t global_start_ = 1;
  bool is_synchronised_ = false;
  Pending pending_;
  // What lay under the pending access.
  Bytes before_;
};

}  // namespace fuselab::worker
