#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fuselab {

// Such as "0,4-7", as taskset spells it. Reading throws InputError.
std::vector<std::int32_t> read_processor_list(const std::string& text);
std::string processor_list_text(const std::vector<std::int32_t>& processors);

}  // namespace fuselab
