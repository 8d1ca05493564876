#pragma once

#include <optional>

#include "harness/device/worker/device.h"

namespace fuselab::worker {

bool same_bytes(std::span<const std::byte> one, std::span<const std::byte> other);

// What one buffer holds before a launch, and what must still be there after it.
class Contents {
 public:
  // `input` is null for an output or scratch memory. `salt` gives each buffer its own guard bytes,
  // so that copying them from one buffer to another shows.
  Contents(const Buffer& buffer, const Placed& placed, const Tensor* input, unsigned pattern,
           std::size_t salt);

  void write_guards() const;
  // The input's values from element `first` on and round again, or poison.
  void write_elements(std::int64_t first = 0) const;
  void write_scratch() const;

  struct Damage {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };
  // In bytes from the start of the buffer.
  std::optional<Damage> damaged_guards() const;
  std::optional<Damage> wrong_fill() const;
  // In elements.
  std::optional<Damage> changed_input() const;
  // Those that no longer hold what write_elements wrote.
  std::optional<Damage> changed_elements() const;
  bool scratch_is_poison() const;
  // The elements without gaps; `storage` is used only where there are gaps.
  std::span<const std::byte> elements(Bytes& storage) const;

 private:
  template <typename Visit>
  void for_each_run(const Box& box, const Visit& visit) const;
  template <typename Visit>
  void for_each_element_run(const Visit& visit) const;
  template <typename Visit>
  void for_each_spare_run(const Visit& visit) const;
  std::span<const std::byte> initial_elements() const;
  template <typename Visit>
  void for_each_gap(const Box& box, const Visit& visit) const;

  const Buffer& buffer_;
  Placed placed_;
  const Tensor* input_;
  unsigned pattern_;
  std::span<const std::byte> guard_bytes_;
};

}  // namespace fuselab::worker
