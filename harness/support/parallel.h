#pragma once

#include <cstddef>
#include <functional>

namespace fuselab {

// Runs task(index, lane) for every index below `count`, on up to `lanes` threads. No two tasks use
// one lane at a time. The first exception stops further tasks, and is thrown again here.
void in_parallel(std::size_t count, std::size_t lanes,
                 const std::function<void(std::size_t index, std::size_t lane)>& task);

// The processors that this process may run on.
std::size_t usable_processors();
double physical_memory_bytes();

}  // namespace fuselab
