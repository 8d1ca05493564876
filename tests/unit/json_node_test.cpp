#include "harness/spec/json_node.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "helpers.h"

namespace fuselab {
namespace {

TEST(JsonText, MayHaveTrailingCommas) {
  const std::vector<std::pair<const char*, const char*>> rows{
      {R"({"a": [1, 2,], "b": {"c": [],},})", R"({"a":[1,2],"b":{"c":[]}})"},
      {"[1, // it's \"open, ]\r\n /* ] */ ]", "[1]"},
      {"[1, /*/ 2 */ /**/]", "[1]"},
      {R"([",]", "\",}", "\\", "//",])", R"([",]","\",}","\\","//"])"},
      {"\xEF\xBB\xBF[\"\xC3\xA9\",\n]", "[\"\xC3\xA9\"]"}};
  for (const auto& [text, wanted] : rows) EXPECT_EQ(JsonNode::parse(text, "a.json").json().dump(), wanted);
}

TEST(JsonText, OtherFaultsKeepTheirLineAndColumn) {
  const std::vector<std::pair<const char*, const char*>> rows{
      {"[,]", "line 1, column 2"},     {"{,}", "line 1, column 2"},
      {"[1,,]", "line 1, column 4"},   {R"({"a":,})", "line 1, column 6"},
      {"[1],", "line 1, column 4"},    {"[[1,],\n [2,], ?]", "line 2, column 8"},
      {"[1, /* ]", "missing closing"}, {R"([1, "\)", "invalid string"}};
  for (const auto& row : rows)
    EXPECT_THAT(complaint([&] { JsonNode::parse(row.first, "a.json"); }), testing::HasSubstr(row.second))
        << row.first;
}

}  // namespace
}  // namespace fuselab
