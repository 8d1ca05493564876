#include "harness/spec/case_reader.h"
#include "harness/spec/ids.h"
#include "harness/spec/launch_plan.h"

namespace {

void plan_default_variant(const fuselab::Manifest& kernel) {
  using namespace fuselab;
  static const ResolvedCase resolved(
      read_cases(JsonNode::parse(R"({"op": "elementwise", "function": "add", "shape": [2, 3, 5]})", ""))
          .at(0));
  Variant variant{&kernel, {}};
  for (const Parameter& parameter : kernel.parameters) variant.values.push_back(parameter.values.front());
  try {
    if (kernel.op == resolved.c.op) plan_launch(Binding(variant, resolved));
  } catch (const NotLaunchable&) {
    return;
  }
}

}  // namespace

// Takes the text for a config and for a manifest. Bad input may only ever raise InputError.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  constexpr double kMostCases = 64;
  try {
    const JsonNode root = JsonNode::parse(std::string(reinterpret_cast<const char*>(data), size),
                                          "kernels/elementwise/fuzzed.json");
    if (root.find("backend") || root.find("extends")) plan_default_variant(read_manifest(root));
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
