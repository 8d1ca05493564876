#include "harness/spec/plan.h"

#include <gmock/gmock.h>

namespace fuselab {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Names dropped_for(const std::string& kernel, const std::string& cases, const std::string& filter = "") {
  const TemporaryFolder folder;
  write_file(folder.path() / "mine.json", R"({"name": "mine", "op": "activation", "backend": "opencl",
    "source": "/dev/null", "entry": "k", "args": [], "global": [1], "parameters": {"vec_size": [4, 8], "rows": [1, 2]},
    "requires": ["dst.size > 4", "16 % vec_size == 0", "dst.size % (4 * rows) == 0"]})",
             false);
  const std::vector configs{ConfigReader().read(
      JsonNode::parse(R"({"kernels": ")" + kernel + R"(", "cases": [{"op": "activation", )" + cases + "}]}",
                      folder.path() / "c.json"))};
  return dropped_values(make_plan(configs, filter));
}

TEST(DroppedValues, AreThoseThatNoCaseUses) {
  EXPECT_THAT(dropped_for("mine.json", R"("shape": [[2], [16]], "parameters": {"vec_size": [4, 3, 32]})"),
              ElementsAre("no case uses vec_size = 3, 32 in mine, which requires 16 % vec_size == 0"));
  EXPECT_THAT(dropped_for("mine.json", R"("shape": [12])"),
              ElementsAre("no case uses rows = 2 in mine, which requires dst.size % (4 * rows) == 0"));
  EXPECT_THAT(dropped_for("mine.json", R"("shape": [[12], [16]])", "vec_size=4,rows=1"), IsEmpty());
  EXPECT_THAT(dropped_for("mine.json", R"("shape": [2])"), IsEmpty());
}

TEST(DroppedValues, OfBuiltInKernelsAreOnlyThoseOfTheConfig) {
  EXPECT_THAT(dropped_for("builtin", R"("shape": [1])"), IsEmpty());
  EXPECT_THAT(dropped_for("builtin", R"("shape": [64], "parameters": {"vec_size": [4, 8]})"), IsEmpty());
  EXPECT_THAT(dropped_for("builtin", R"("shape": [64], "parameters": {"vec_size": [4, 7]})"),
              testing::Contains(testing::StartsWith("no case uses vec_size = 7 in activation_neon")));
}

}  // namespace
}  // namespace fuselab
