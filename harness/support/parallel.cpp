#include "harness/support/parallel.h"

#include <unistd.h>

#include "harness/support/errors.h"

namespace fuselab {

void in_parallel(std::size_t count, std::size_t lanes,
                 const std::function<void(std::size_t, std::size_t)>& task) {
  on_threads(count, lanes, [&](std::size_t index, std::size_t lane) {
    throw_if_interrupted();
    task(index, lane);
  });
}

double physical_memory_bytes() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace fuselab
