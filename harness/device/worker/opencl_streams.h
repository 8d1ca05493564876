#pragma once

#include <optional>

#include "harness/device/worker/opencl_program.h"

namespace fuselab::worker {

// The harness's own kernels, which only stream through memory: to empty caches, and to copy.
class OpenClStreams {
 public:
  OpenClStreams(const Queue& queue, Memory memory);

  // Enqueues a read of more memory than any cache holds.
  void flush_caches();
  // Launches one work-item, and throws the driver's error if that fails.
  void require_working_queue();
  // One copy, in the fastest of several ways. Its buffers stay until they are released.
  std::int64_t measure_copy(std::int64_t bytes);
  void release_copies() { copies_.reset(); }

 private:
  struct Copies {
    Owned<cl_mem> from;
    Owned<cl_mem> to;
    std::int64_t bytes = 0;
    std::size_t best_way = 0;
  };

  std::int64_t copy_once(const Copies& copies, std::size_t way);
  Owned<cl_mem> filled(std::int64_t bytes) const;

  const Queue& queue_;
  Memory memory_;
  OpenClProgram program_;
  std::int64_t flush_bytes_;
  Owned<cl_mem> flushed_;
  std::optional<Copies> copies_;
};

}  // namespace fuselab::worker
