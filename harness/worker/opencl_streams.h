#pragma once

#include "harness/worker/opencl_program.h"

namespace fuselab::worker {

// The harness's own kernels, which only stream through memory: to empty caches, and to copy.
class OpenClStreams {
 public:
  explicit OpenClStreams(const Queue& queue);

  // Enqueues a read of more memory than any cache holds.
  void flush_caches();
  // The best time among the driver's copy and plain kernels of several widths, each with cold caches.
  std::int64_t measure_copy(std::int64_t bytes);

 private:
  Owned<cl_mem> filled(std::int64_t bytes) const;

  const Queue& queue_;
  OpenClProgram program_;
  std::int64_t flush_bytes_;
  Owned<cl_mem> flushed_;
};

}  // namespace fuselab::worker
