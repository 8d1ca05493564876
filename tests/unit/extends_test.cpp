#include "harness/spec/extends.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "harness/spec/macros.h"
#include "helpers.h"

namespace fuselab {
namespace {

using testing::HasSubstr;

class Extends : public testing::Test {
 protected:
  Extends() {
    write("base/k.cl", "");
    write("base/k.json",
          R"({"name": "k", "op": "activation", "backend": "opencl", "source": "k.cl", "entry": "k",
      "parameters": {"vec_size": [4, 8], "parts": [2], "local_x": [64]}, "requires": ["vec_size > 1"],
      "let": {"items": "dst.size / step", "step": "vec_size * 2"}, "args": [], "global": ["items"]})");
  }

  Path write(const std::string& name, const std::string& text) const {
    write_file(folder_.path() / name, text, false);
    return folder_.path() / name;
  }

  Manifest child(const std::string& members) const {
    return read_manifest(
        JsonNode::load(write("child.json", R"({"extends": "base/k.json", )" + members + "}")));
  }

  std::string refusal(const std::string& members) const {
    return complaint([&] { child(members); });
  }

  // The last text laid over the others, without the key "extends".
  std::string merged(const Names& texts) const {
    Json last = Json::parse(texts.back());
    for (std::size_t index = 0; index + 1 < texts.size(); ++index)
      last["extends"].push_back(write(fmt::format("{}.json", index), texts[index]));
    Json root = resolve_extends(JsonNode::of(last, "last.json")).root.json();
    root.erase("extends");
    return root.dump();
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Extends, MergesObjectsInTheOrderOfTheBase) {
  EXPECT_EQ(
      merged({R"({"parameters": {"x": [1], "y": [2], "z": [3]}, "local": [1], "tiles": [1, 2]})",
              R"({"Parameters": {"w": [4], "Z": [5], "y": null, "x": [6]}, "local": null, "tiles": [3]})"}),
      R"({"parameters":{"x":[6],"z":[5],"w":[4]},"tiles":[3]})");
}

TEST_F(Extends, ReplacesAMacroOrAnActivationWhole) {
  EXPECT_EQ(
      merged(
          {R"({"defines": {"N": {"value": 1, "if": 0}}, "supports": {"activation": {"type": "brelu", "a": 6}}})",
           R"({"defines": {"N": {"text": "t"}, "n": 2}, "supports": {"activation": {"type": "lrelu"}}})"}),
      R"({"defines":{"N":{"text":"t"},"n":2},"supports":{"activation":{"type":"lrelu"}}})");
}

TEST_F(Extends, AppliesBasesInOrderAndSplicesLists) {
  EXPECT_EQ(merged({R"({"requires": "a", "nan": 1})",
                    R"({"requires": ["...", "b"], "tiles": ["...", 1], "nan": null, "range": null})",
                    R"({"requires": ["c", "..."]})"}),
            R"({"requires":["c","a","b"],"tiles":[1]})");
}

TEST_F(Extends, AppliesASharedBaseOnce) {
  write("shared.json", R"({"x": 0})");
  EXPECT_EQ(merged({R"({"extends": "shared.json", "x": 1})", R"({"extends": "shared.json"})", "{}"}),
            R"({"x":1})");
}

TEST_F(Extends, TakesPathsFromTheFileThatStatesThem) {
  const Manifest inherited = child(R"("name": "mine")");
  EXPECT_EQ(inherited.path.filename(), "child.json");
  EXPECT_EQ(inherited.bases, std::vector{inherited.path.parent_path() / "base/k.json"});
  EXPECT_THAT(refusal(R"("source": "k.cl")"), HasSubstr("child.json: $.source: "));
}

TEST_F(Extends, TheHashCoversTheBase) {
  const auto hash_with = [&](const std::string& size) {
    write("middle.json", R"({"extends": "base/k.json", "global": )" + size + "}");
    return read_manifest(JsonNode::load(write("top.json", R"({"extends": "middle.json"})"))).hash;
  };
  EXPECT_EQ(hash_with("1"), hash_with("1"));
  EXPECT_NE(hash_with("1"), hash_with("2"));
}

TEST_F(Extends, NamesTheFileThatHoldsTheFault) {
  EXPECT_THAT(refusal(R"("parameters": {"vec_size": null})"),
              HasSubstr("base/k.json: $.let.step: column 1: unknown name"));
  EXPECT_THAT(refusal(R"("requires": ["...", "1 +"])"), HasSubstr("child.json: $.requires[1]: column 4"));
  EXPECT_THAT(refusal(R"("parameters": {"prats": null})"),
              HasSubstr("child.json: $.parameters.prats: there is nothing to remove: unknown key 'prats'; "
                        "did you mean 'parts'?"));
  EXPECT_THAT(refusal(R"("entry": null)"), HasSubstr("child.json: $: the key 'entry' is missing"));
  EXPECT_THAT(refusal(R"("name": "a", "Name": "b")"), HasSubstr("appears twice"));
  write("base/k.json", R"({"globl": 1})");
  EXPECT_THAT(refusal(R"("name": "a")"), HasSubstr("base/k.json: $.globl: unknown key"));
}

TEST_F(Extends, RefusesCyclesAndLongChains) {
  write("base/k.json", R"({"extends": "../child.json"})");
  EXPECT_THAT(refusal(R"("name": "a")"), HasSubstr("extends itself"));
  write("base/k.json", R"({"extends": "0.json"})");
  EXPECT_THAT(refusal(R"("name": "a")"), HasSubstr("base/k.json: $.extends: cannot read"));
  for (int link = 0; link < 16; ++link)
    write(fmt::format("base/{}.json", link), fmt::format(R"({{"extends": "{}.json"}})", link + 1));
  EXPECT_THAT(refusal(R"("name": "a")"), HasSubstr("at most 16 files"));
}

TEST_F(Extends, ALetOfTheChildHoldsInTheExpressionsOfTheBase) {
  EXPECT_EQ(child(R"("name": "a")").steps[0].global[0].text(), "dst.size / (vec_size * 2)");
  EXPECT_EQ(child(R"("let": {"STEP": 3})").steps[0].global[0].text(), "dst.size / 3");
}

TEST(Let, IsSeenThrough) {
  const Manifest kernel = parse_manifest("activation", R"("parameters": {"local_x": [64], "mode": ["fast"]},
    "let": {"rows": "all / 2", "all": "dst.size + 2", "group": "local_x", "chosen": "mode"},
    "args": [], "global": [1], "local": ["group"], "defines": {"ROWS": "3 * Rows", "CHOSEN": "chosen"})");
  EXPECT_TRUE(macros_vary_with_probes(kernel));
  const ResolvedCase resolved(parse_case(R"({"op": "activation", "shape": [10]})"));
  const Macros macros = macros_for(Binding({&kernel, {64, name_value("fast")}}, resolved));
  EXPECT_EQ(macros.at("ROWS"), "18");
  EXPECT_EQ(macros.at("CHOSEN"), "fast");
  EXPECT_FALSE(macros.contains("LOCAL_X"));
}

TEST(Let, RefusesWhatHasNoValue) {
  const auto refusal = [](const std::string& lets) {
    return complaint([&] { parse_manifest("activation", R"("tiles": ["p"], "let": {)" + lets + "}"); });
  };
  EXPECT_THAT(refusal(R"("p": "q + 1", "q": "2 * p")"),
              HasSubstr("$.let.q: column 5: 'p' is defined by itself"));
  EXPECT_THAT(refusal(R"("p": 1, "unused": "1 +")"), HasSubstr("$.let.unused: column 4"));
  EXPECT_THAT(refusal(R"("p": 1, "dtype": 2)"), HasSubstr("already means something"));
  EXPECT_THAT(refusal(R"("p": "end - begin")"), HasSubstr("unknown name 'end'"));
  EXPECT_EQ(refusal(R"("p": 1, "share": "end - begin")"), "");
  std::string doublings = R"("p": "p0", "p60": 1)";
  for (int step = 0; step < 60; ++step)
    doublings += fmt::format(R"(, "p{0}": "p{1} + p{1}")", step, step + 1);
  EXPECT_THAT(refusal(doublings), HasSubstr("at most 4000 characters"));
}

}  // namespace
}  // namespace fuselab
