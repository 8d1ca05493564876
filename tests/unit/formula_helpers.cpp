#include "formula_helpers.h"

#include <nlohmann/json.hpp>

#include "harness/spec/case_reader.h"

namespace fuselab {

FormulaCase::FormulaCase(const std::string& members, const std::string& case_members)
    : op(make_formula_operator(JsonNode::parse(R"({"name": "mine", )" + members + "}", "mine.json"))) {
  try_small_cases(*op);
  c = read_cases(JsonNode::parse(R"({"op": "mine", )" + case_members + "}", "config.json"), {op.get()}).at(0);
}

std::string row_operator(const Names& statements) {
  return R"("axes": ["rows", "n"], "fields": {"epsilon": [1e-6, 1e-3]},
            "inputs": {"x": ["rows", "n"], "y": ["rows", "n"], "g": {"shape": ["n"], "constant": true}},
            "outputs": {"dst": ["rows", "n"]}, "formula": )" +
         Json(statements).dump();
}

}  // namespace fuselab
