#pragma once

#include <cstdint>
#include <string>
#include <vector>

// How an instrumented program is launched, and what is seen of it. A site is the position of a call in the
// program's table of sites.
namespace fuselab::protocol {

// The table has the number of sites, the start of the zeroed data, and each site's return address.
inline constexpr const char* kSiteTable = "fuselab_sites";

// The compiler marks the bytes around a private array at this offset, with a byte for every 8.
constexpr std::uint64_t shadow_offset(bool is_64_bit) { return is_64_bit ? 1ULL << 37U : 0x70000000; }

struct Schedule {
  // The launch is cut off after so many blocks and accesses.
  std::int64_t most_steps = 0;
  // The last work-group and its last item come first.
  bool reversed = false;
  // A read whose value depends on the schedule gets a wrong one.
  bool poisons = false;

  static void fields(auto& self, auto& io) { io(self.most_steps, self.reversed, self.poisons); }
};

// From the least telling to the most. Those before out_of_bounds are faults only if they change an output.
enum class HazardKind : std::uint8_t {
  none,
  atomic_order,
  uninitialised,
  write_after_read,
  write_after_write,
  read_after_write,
  out_of_bounds,
  misaligned,
  divergent_barrier,
};

enum class Space : std::uint8_t { none, buffer, local, constant, stack };

struct Hazard {
  HazardKind kind = HazardKind::none;
  std::int32_t site = -1;
  // Of the earlier access or the other barrier.
  std::int32_t other_site = -1;
  bool is_write = false;
  bool across_groups = false;
  Space space = Space::none;
  // A buffer has its number, and an array its name.
  std::int32_t buffer = -1;
  std::string name{};
  // For a misaligned access, how far it lies past a multiple of `bytes`.
  std::int64_t position = 0;
  std::int64_t bytes = 0;

  static void fields(auto& self, auto& io) {
    io(self.kind, self.site, self.other_site, self.is_write, self.across_groups, self.space, self.buffer,
       self.name, self.position, self.bytes);
  }
};

// A comparison of integers, with the operands that came closest.
struct Branch {
  static constexpr std::int32_t kSeveral = -2;

  std::int32_t site = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
  bool left_is_constant = false;
  // The block that followed it.
  std::int32_t target = -1;

  static void fields(auto& self, auto& io) {
    io(self.site, self.left, self.right, self.left_is_constant, self.target);
  }
};

struct Trace {
  std::int64_t steps = 0;
  bool finished = true;
  std::vector<std::int32_t> blocks{};
  std::vector<Branch> branches{};
  // The first of the most telling kind.
  Hazard hazard{};

  static void fields(auto& self, auto& io) {
    io(self.steps, self.finished, self.blocks, self.branches, self.hazard);
  }
};

}  // namespace fuselab::protocol
