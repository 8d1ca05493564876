// Runs each entry through the library's functions, and compares with values from fuselab's reference.
#include <gtest/gtest.h>

#include <future>

#include "harness/library/runtime/example.h"
#include "reference/tensor/expected.h"

namespace fuselab::library {

inline void PrintTo(const Example& example, std::ostream* stream) { *stream << example.case_id; }

namespace {

// A file of expected values has four doubles for each: its index, the value, its bound and the fixed-point
// result.
void expect_right_outputs(const Example& example, const ExampleLayer& layer) {
  for (std::size_t tensor = 0; tensor < example.tensors.size(); ++tensor) {
    const Tensor actual = example.tensors[tensor].use == Use::output ? layer.read(tensor) : Tensor();
    if (actual.empty()) continue;
    const std::string file = layer.stored(tensor, ".expected.bin");
    using Record = std::array<double, 4>;
    for (std::size_t at = 0; at < file.size() / sizeof(Record); ++at) {
      const auto [index, value, bound, fixed_point] =
          load_raw<Record>(reinterpret_cast<const std::byte*>(file.data()), at);
      const double found = actual[static_cast<std::int64_t>(index)];
      ASSERT_TRUE(is_acceptable(found, value, bound, actual.dtype) || found == fixed_point)
          << example.tensors[tensor].name << "[" << index << "] is " << found << ", not " << value << " +- "
          << bound;
    }
  }
}

class Entry : public testing::TestWithParam<Example> {
 protected:
  void SetUp() override {
    if (const std::string cause = obstacle(GetParam()); !cause.empty()) GTEST_SKIP() << cause;
  }
};

TEST_P(Entry, IsChosenAndGivesTheReferencesValues) {
  const Example& example = GetParam();
  const ExampleLayer layer(example);
  prefix_choice choice{};
  ASSERT_EQ(prefix_chosen(layer.get(), &choice), PREFIX_OK);
  EXPECT_EQ(choice.match, example.match);
  EXPECT_STREQ(choice.kernel, example.kernel);
  EXPECT_STREQ(choice.parameters, example.parameters);
  for (int run = 0; run < (example.in_place ? 1 : 2); ++run) {
    layer.run();
    expect_right_outputs(example, layer);
  }
}

TEST_P(Entry, RunsOnTwoThreadsAndRefusesMissingTensors) {
  const Example& example = GetParam();
  const auto work = [&] {
    const ExampleLayer layer(example);
    const std::vector<void*> none(example.tensors.size());
    EXPECT_EQ(example.run(layer.get(), none.data()), PREFIX_INVALID_ARGUMENT);
    layer.run();
    expect_right_outputs(example, layer);
  };
  std::future<void> other = std::async(std::launch::async, work);
  work();
  other.get();
}

INSTANTIATE_TEST_SUITE_P(Table, Entry, testing::ValuesIn(examples()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace fuselab::library
