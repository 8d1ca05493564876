#pragma once

#include "harness/device/worker/opencl_api.h"

namespace fuselab::worker {

// The OpenCL buffers that stand for a launch's placed memory, and the copies between the two.
class OpenClBuffers {
 public:
  explicit OpenClBuffers(const Queue& queue);

  Memory memory() const { return memory_; }
  const std::vector<Placed>& placed() const { return placed_; }
  // What a kernel is given: the buffer without its guards.
  cl_mem view(std::size_t buffer) const { return views_.at(buffer).get(); }

  void bind(const std::vector<Placed>& buffers);
  void upload(std::size_t buffer);
  void download(std::size_t buffer);
  // Sends what upload() has held back.
  void before_launch();

 private:
  struct Allocation {
    Owned<cl_mem> memory;
    std::int64_t bytes = 0;
  };

  bool pooled() const { return !starts_.empty(); }
  cl_mem allocation(std::size_t index, std::int64_t bytes);

  const Queue& queue_;
  Memory memory_;
  std::vector<Placed> placed_;
  std::vector<Allocation> allocations_;
  std::vector<Owned<cl_mem>> views_;

  // A probe's cost on a GPU lies in the number of transfers, so small buffers share the first
  // allocation and travel together through `staging_`. These are their starts, and then the end.
  Shape starts_;
  Bytes staging_;
  std::int64_t unsent_begin_ = 0;
  std::int64_t unsent_end_ = 0;
  bool staging_is_current_ = false;
};

}  // namespace fuselab::worker
