#pragma once

#include "reference/tensor/threads.h"

namespace fuselab {

// As on_threads, but Ctrl-C stops further tasks too.
void in_parallel(std::size_t count, std::size_t lanes,
                 const std::function<void(std::size_t index, std::size_t lane)>& task);

double physical_memory_bytes();

}  // namespace fuselab
