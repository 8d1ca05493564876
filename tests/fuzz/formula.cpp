#include <nlohmann/json.hpp>

#include "harness/spec/formula/formula_operator.h"

// Each line is a statement. Bad ones may only ever raise InputError, when they are read or evaluated.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  static const Json declarations = Json::parse(R"({
    "name": "fuzzed", "axes": ["rows", "n"], "fields": {"p": [0.5, 2], "on": [true, false]}, "let": {"m": "2 * n"},
    "inputs": {"x": ["rows", "n"], "k": {"shape": ["n"], "dtype": "s32"}, "g": {"shape": ["m"], "if": "on"}},
    "outputs": {"y": ["rows", "n"]}})");
  Json file = declarations;
  file["formula"] = split_lines({reinterpret_cast<const char*>(data), size});
  try {
    try_small_cases(*make_formula_operator(
        JsonNode::parse(file.dump(-1, ' ', false, Json::error_handler_t::replace), "fuzzed.json")));
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
