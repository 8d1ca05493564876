#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "harness/spec/plan.h"

namespace fuselab {
namespace {

constexpr const char* kTenValues = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";

// One case, and one kernel whose parameters are named by these letters.
std::vector<Config> config_with(std::string_view letters, const std::string& values,
                                const Names& requirements) {
  Names lists;
  for (const char letter : letters) lists.push_back(fmt::format(R"("p{}": {})", letter, values));
  const TemporaryFolder folder;
  write_file(folder.path() / "mine.json",
             fmt::format(R"({{"name": "mine", "op": "activation", "backend": "opencl", "source": "/dev/null",
               "entry": "k", "args": [], "global": [1], "parameters": {{{}}}, "requires": ["{}"]}})",
                         join(lists, ", "), join(requirements, R"(", ")")),
             false);
  return {ConfigReader().read(
      JsonNode::parse(R"({"kernels": "mine.json", "cases": [{"op": "activation", "shape": [24]}]})",
                      folder.path() / "c.json"))};
}

VariantSpace whole_space(const Config& config) {
  const Manifest& kernel = *config.kernels.front();
  ValueLists lists;
  for (const Parameter& parameter : kernel.parameters) lists.push_back(parameter.values);
  return {kernel, lists, config.entries.front().cases.front()};
}

std::string any_expression(Random& random, int depth) {
  if (depth == 0) return random.pick(Names{"pa", "pb", "pc", "pa", "pb", "pc", "0", "2", "dst.size"});
  const Operation& operation = all_operations()[random.whole(0, 25)];
  Names operands(operation.operands);
  for (std::string& operand : operands) operand = "(" + any_expression(random, depth - 1) + ")";
  if (operation.name == "?") return operands[0] + "?" + operands[1] + ":" + operands[2];
  if (operation.form == Operation::Form::call || operands.size() == 1)
    return fmt::format("{}({})", operation.name, join(operands, ","));
  return join(operands, std::string(operation.name));
}

TEST(VariantSpace, ListsWhatTryingEachCombinationGives) {
  Random random(1);
  int narrowed = 0;
  for (int round = 0; round < 150; ++round) {
    const Names requirements{any_expression(random, 1 + round % 3), any_expression(random, 2)};
    const std::vector configs = config_with("abc", "[3, -2, 0, 8]", requirements);
    const std::vector<Variant> expected = make_plan(configs).front().variants;
    EXPECT_TRUE(whole_space(configs.front()).list(64) == expected) << join(requirements, " and ");
    narrowed += !expected.empty() && expected.size() < 64 ? 1 : 0;
  }
  EXPECT_GT(narrowed, 50);
}

TEST(VariantSpace, KeepsWhatAFilterMatches) {
  const std::vector configs = config_with("abc", "[1, 2, 12]", {"pa <= pb"});
  for (const char* filter :
       {"pa=1,", "pa=1", "pc=2$", "=12", "pb=[12],", "pa=2|pc=1$", "pa=(1|12),pb=12", "/f32/", "/f16/",
        "pa=12?,", "pa=2.*pc=12", "^(?!.*pb=2)", "2,p", R"(pa=\d,pb=2)", "mine/pa=2"}) {
    VariantSpace space = whole_space(configs.front());
    space.apply_filter(filter);
    EXPECT_TRUE(space.list(27) == make_plan(configs, filter).front().variants) << filter;
  }
}

TEST(VariantSpace, DrawsFromFewAmongATrillion) {
  // About one combination in 800,000 meets these.
  const std::vector configs =
      config_with("abcdefghijkl", kTenValues,
                  {"pa * pb * pc == 64", "pd + pe + pf + pg == 37", "ph == pl", "dst.size % pk == 0"});
  const Plan plan = make_plan(configs);
  ASSERT_THAT(plan.front().unlisted, testing::SizeIs(1));
  EXPECT_EQ(variant_id(plan.front().variants.at(0)),
            "mine/pa=1,pb=8,pc=8,pd=7,pe=10,pf=10,pg=10,ph=1,pi=1,pj=1,pk=1,pl=1");
  EXPECT_THAT(dropped_values(plan), testing::Contains(testing::HasSubstr("pk = 5, 7, 9, 10 in mine")));
  const VariantSpace& space = plan.front().unlisted.front();
  Random random(1);
  for (const Variant* centre : {plan.front().variants.data(), static_cast<const Variant*>(nullptr)}) {
    const std::vector<Variant> drawn = space.draw(centre, 100, random);
    EXPECT_GT(std::set(drawn.begin(), drawn.end()).size(), 20);
    for (const Variant& variant : drawn) EXPECT_TRUE(claims(variant, plan.front().c)) << variant_id(variant);
  }
}

TEST(VariantSpace, IsListedForASweepIfFewVariantsAreLeft) {
  const std::vector few =
      config_with("abcdefghijkl", kTenValues, {"pa+pb+pc+pd+pe+pf+pg+ph+pi+pj+pk+pl <= 14"});
  EXPECT_THAT(make_plan(few, "", Listing::all).front().variants, testing::SizeIs(1 + 12 + 78));
  const std::vector none = config_with("abcdefghijkl", kTenValues, {"pk * pl == 11"});
  EXPECT_THAT(make_plan(none, "", Listing::all).front().exclusions,
              testing::ElementsAre("mine requires pk * pl == 11"));
}

}  // namespace
}  // namespace fuselab
