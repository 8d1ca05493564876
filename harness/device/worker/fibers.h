#pragma once

#include <functional>

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Runs the items of a work-group one at a time, on stacks whose shadow memory instrumented code can reach.
// Only one may exist at a time.
class Fibers {
 public:
  static constexpr std::int64_t kMostItems = 4096;

  // Throws Refusal if this system has no such stacks.
  Fibers();
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  // Runs `body` for the item, until that ends or waits. True if it has ended.
  bool start(std::int64_t item, std::int64_t items, const std::function<void()>& body);
  bool resume(std::int64_t item);
  // For the item that runs.
  void wait();

  static bool holds(const void* address);
  // Whether the running item has outgrown its stack.
  bool has_overflowed() const;
  // Whether the access lies in the marked bytes around a private array.
  static bool hits_red_zone(const std::byte* address, std::int64_t bytes);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace fuselab::worker
