#include "harness/spec/case_reader.h"
#include "harness/spec/ids.h"
#include "harness/spec/resolved_case.h"

// Takes the text for a config and for a manifest. Bad input may only ever raise InputError.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  constexpr double kMostCases = 64;
  try {
    const JsonNode root = JsonNode::parse(std::string(reinterpret_cast<const char*>(data), size),
                                          "kernels/elementwise/fuzzed.json");
    if (root.find("backend") || root.find("extends")) read_manifest(root);
    for (const JsonNode& entry : root.elements_of("cases")) {
      if (count_cases(entry) > kMostCases) continue;
      for (const Case& c : read_cases(entry)) {
        if (case_id(c).empty() || ResolvedCase(c).bytes() < 1) std::abort();
      }
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
