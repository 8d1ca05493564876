#pragma once

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Memory for one buffer at a time, between two fences that fault when touched.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Well aligned, with guard bytes on both sides, and the rear fence right behind them.
  std::byte* place_guarded(std::int64_t bytes, std::int64_t guard);
  std::byte* place_against_end(std::int64_t bytes, std::int64_t alignment);
  std::byte* place_against_start(std::int64_t bytes);

  std::uintptr_t mapping_begin() const { return reinterpret_cast<std::uintptr_t>(mapping_); }
  std::uintptr_t mapping_end() const;

 private:
  void reserve(std::int64_t bytes);
  void release();

  std::byte* mapping_ = nullptr;
  std::int64_t capacity_ = 0;
};

// Writes a range back and drops it from the caches of every core.
void evict_from_caches(const std::byte* data, std::int64_t bytes);

}  // namespace fuselab::worker
