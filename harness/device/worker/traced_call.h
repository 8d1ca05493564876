#pragma once

#include <array>
#include <optional>

#include "harness/device/worker/access_checker.h"
#include "harness/device/worker/fibers.h"

namespace fuselab::worker {

// A loaded instrumented program.
struct TracedProgram {
  // The site of a return address; -1 if it has none.
  std::int32_t site_of(const void* address) const {
    const std::uintptr_t slot = reinterpret_cast<std::uintptr_t>(address) / 2 - first_slot;
    return slot < site_by_slot.size() ? site_by_slot[slot] : -1;
  }

  void* library = nullptr;
  std::size_t sites = 0;
  // A slot is an address without the bit that marks Thumb code.
  std::uintptr_t first_slot = 0;
  std::vector<std::int32_t> site_by_slot;
  std::vector<AccessChecker::Region> variables;
};

// What the calls of one check have shown so far.
struct Observations {
  protocol::Schedule schedule;
  protocol::Trace trace{};
  // By site. A branch that has not run has no site.
  std::vector<std::uint8_t> reached{};
  std::vector<protocol::Branch> branches{};
};

// One call of an instrumented kernel: runs its work-items, and takes their callbacks. The threads of a CPU
// kernel are groups of one item.
class TracedCall {
 public:
  using Sizes = std::array<std::int64_t, 3>;

  struct Grid {
    Sizes groups{1, 1, 1};
    Sizes local{1, 1, 1};
    std::int64_t dimensions = 1;
  };

  // An OpenCL kernel can reach no memory but `regions` and its stack.
  TracedCall(const TracedProgram& program, Observations& seen, std::vector<AccessChecker::Region> regions,
             const Grid& grid, bool is_opencl);
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;
  ~TracedCall() { current = nullptr; }

  void run(const std::function<void()>& body);

  const Grid& grid() const { return grid_; }
  // Of the running item, with the first dimension fastest.
  std::int64_t group() const { return group_; }
  std::int64_t item() const { return item_; }

  // `from` is the return address in the kernel.
  void enter_block(const void* from);
  void compare(std::int64_t left, std::int64_t right, bool left_is_constant, const void* from);
  void access(const void* address, std::int64_t bytes, AccessChecker::Access access, const void* from);
  void barrier(std::uint32_t fences, const void* from);
  // The next store is to some lanes of a vector.
  void expect_lanes() { stores_lanes_ = true; }
  // The next access is to a vector, through a pointer of its type.
  void expect_alignment(std::int64_t bytes) { alignment_ = bytes; }
  AccessChecker& accesses() { return accesses_; }

  // Null outside a call, and on threads that the kernel starts.
  static inline thread_local TracedCall* current = nullptr;

 private:
  bool run_group(const std::function<void()>& body);
  void count_steps(std::int64_t steps);
  // The running item is never resumed.
  void cut_off();

  const TracedProgram& program_;
  Observations& seen_;
  AccessChecker accesses_;
  Fibers fibers_;
  Grid grid_;
  bool is_opencl_;
  std::int64_t group_ = 0;
  std::int64_t item_ = 0;
  protocol::Branch* last_branch_ = nullptr;
  std::int32_t barrier_site_ = -1;
  std::uint32_t fences_ = 0;
  bool stores_lanes_ = false;
  std::int64_t alignment_ = 1;
};

}  // namespace fuselab::worker
