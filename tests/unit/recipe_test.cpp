#include <gtest/gtest.h>

#include "helpers.h"

namespace fuselab {
namespace {

Recipe recipe_of(const std::string& json) {
  Case c = parse_case(json);
  if (is_quantized(c.dtype)) c.op->choose_quantization(c, InputKind::ordinary);
  return {.c = std::make_shared<const Case>(c), .seed = 5, .ranges = input_ranges(c, {})};
}

TEST(Recipes, PiecesMakeUpTheWhole) {
  for (
      const char* json : {
          R"({"op": "activation", "shape": [3, 47], "activation": "tanh"})",
          R"({"op": "elementwise", "function": "mul", "dtype": "qasymm8", "shape": [2, 3, 5, 7]})",
          R"({"op": "batch_norm", "shape": [2, 3, 5, 7], "layout": "nchw"})",
          R"({"op": "fold_batch_norm", "shape": [5, 3, 3, 7]})",
          R"({"op": "add_mul_add", "shape": [2, 3, 5, 7]})",
          R"({"op": "conv", "shape": [2, 5, 7, 3], "kernel_size": [3, 2], "padding": "same", "out_channels": 11})",
          R"({"op": "conv", "dtype": "qasymm8", "shape": [2, 3, 5, 7], "layout": "nchw", "kernel_size": 3,
               "out_channels": 5})",
          R"({"op": "depthwise", "shape": [2, 5, 7, 9], "kernel_size": 3, "padding": "same"})",
          R"({"op": "fully_connected", "dtype": "f16", "shape": [5, 19], "out_channels": 13})",
      }) {
    const Recipe recipe = recipe_of(json);
    TestTensors whole;
    const InputFacts facts = draw_inputs(recipe, whole.inputs);
    TestTensors part = whole;
    compute_outputs(recipe, facts, whole);
    for (std::size_t output = 0; output < whole.outputs.size(); ++output) {
      Expected joined;
      for (Piece piece{0, 7}; piece.number < piece.count; ++piece.number) {
        compute_outputs(recipe, facts, part, piece);
        std::ranges::copy(part.outputs[output].value, std::back_inserter(joined.value));
        std::ranges::copy(part.outputs[output].bound, std::back_inserter(joined.bound));
      }
      EXPECT_EQ(joined.value, whole.outputs[output].value) << json;
      EXPECT_EQ(joined.bound, whole.outputs[output].bound) << json;
    }
  }
}

}  // namespace
}  // namespace fuselab
