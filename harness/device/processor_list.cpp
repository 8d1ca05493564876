#include "harness/device/processor_list.h"

#include <fmt/format.h>
#include <sched.h>

#include <set>
#include <sstream>

#include "harness/support/errors.h"
#include "harness/support/text.h"

namespace fuselab {

std::vector<std::int32_t> read_processor_list(const std::string& text) {
  std::set<std::int32_t> processors;
  for (const std::string& part : split(text, ',')) {
    std::istringstream range(part);
    std::int32_t first = -1;
    std::int32_t last = -1;
    char dash = '-';
    const bool is_range = range >> first && (range >> dash ? dash == '-' && range >> last && !(range >> dash)
                                                           : (last = first) >= 0);
    if (!is_range || first < 0 || last < first || last >= CPU_SETSIZE)
      throw InputError("--cpus: expected a list such as 0,4-7, not '" + text + "'");
    for (std::int32_t processor = first; processor <= last; ++processor) processors.insert(processor);
  }
  return {processors.begin(), processors.end()};
}

std::string processor_list_text(const std::vector<std::int32_t>& processors) {
  Names ranges;
  for (std::size_t first = 0, last = 0; first < processors.size(); first = ++last) {
    while (last + 1 < processors.size() && processors[last + 1] == processors[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(processors[first])
                                   : fmt::format("{}-{}", processors[first], processors[last]));
  }
  return join(ranges, ",");
}

}  // namespace fuselab
