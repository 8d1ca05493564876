#include <gmock/gmock.h>

#include "harness/model/fusion.h"
#include "harness/model/fusion_proof.h"
#include "harness/model/import/graph_builder.h"
#include "harness/model/import/onnx_tensor.h"
#include "harness/model/layout_choice.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// Mostly chains, so that rules apply, with enough branches and outputs to make them refuse.
class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed)
      : random_(seed), type_(random_.one_in(3) ? DType::f16 : DType::f32) {
    values_ = builder_.graph().inputs = {builder_.add_value({"x", {1, 5, 4, 3}, type_})};
    for (std::int64_t count = random_.whole(2, 9); count > 0; --count) {
      builder_.begin("node", "random");
      values_.push_back(add_node(random_.one_in(5) ? random_.pick(values_) : values_.back()));
      if (count == 1 || random_.one_in(8)) builder_.graph().outputs.emplace_back("y", values_.back());
    }
    remove_unread_nodes(builder_.graph());
  }

  const Graph& graph() { return builder_.graph(); }

  Tensor drawn(const Shape& shape, double low, double high) {
    Reals values(element_count(shape));
    std::ranges::generate(values, [&] { return random_.uniform(low, high); });
    return {type_, values};
  }

 private:
  ValueId constant(const Shape& shape, double low = -1, double high = 1) {
    return builder_.add_value(
        {"constant", shape, type_, {}, std::make_shared<Tensor>(drawn(shape, low, high))});
  }
  ValueId optional_vector() { return random_.one_in(3) ? kAbsent : constant({3}); }

  ValueId add_window(ValueId input) {
    const bool is_conv = random_.one_in(2);
    Case c = default_case(operator_named(is_conv ? "conv" : "depthwise"));
    c.fields["padding"] = random_.one_in(2) ? FieldValue(std::string("same")) : Shape{1, 0, 1, 1};
    c.fields["stride"] = Shape{random_.whole(1, 2), 1};
    return builder_.add_operator(
        c, {input, constant(is_conv ? Shape{3, 2, 3, 3} : Shape{2, 3, 3}, -0.5, 0.5), optional_vector()});
  }

  ValueId add_node(ValueId input) {
    using enum ActivationType;
    const Shape shape = builder_[input].shape;
    switch (random_.whole(0, 7)) {
      case 0:
        return add_window(
            builder_.add_host_op(pad_op(shape, {0, random_.whole(0, 2), 1, 0}, {0, 1, random_.whole(0, 1), 0},
                                        PadMode::constant, random_.one_in(4) ? 1 : 0),
                                 {input}));
      case 1:
        return add_window(input);
      case 2:
      case 3:
        return builder_.add_operator(
            default_case(operator_named("batch_norm")),
            {input, constant({3}), constant({3}, 0.5, 2), optional_vector(), optional_vector()});
      case 4: {
        const ValueId other = random_.pick(values_);
        const ValueId sum = values_.emplace_back(
            builder_.combine("add", input, builder_[other].shape == shape ? other : input));
        return builder_.combine(
            "add", constant({3}),
            builder_.combine("mul", sum, constant(random_.one_in(3) ? Shape{} : Shape{3})));
      }
      default:
        return builder_.activate(
            input, random_.pick(std::vector<Activation>{
                       {relu}, {brelu, 1}, {logistic}, {tanh, 1, 1}, {lrelu, 0.1F}, {abs}, {hard_swish}}));
    }
  }

  Random random_;
  DType type_;
  GraphBuilder builder_;
  std::vector<ValueId> values_;
};

Tensors evaluated(const Graph& graph, const Graph& with_constants, const Tensor& input) {
  Tensors tensors = constants_of(with_constants);
  tensors[graph.inputs.front()] = std::make_shared<Tensor>(input);
  for (const Node& node : graph.nodes) evaluate_on_host(node, graph, tensors);
  return tensors;
}

TEST(Fusion, FusedEqualsUnfusedOnRandomGraphs) {
  std::map<std::string, int> fused;
  std::map<std::string, int> refused;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph random(seed);
    const Graph& model = random.graph();
    const Fusion fusion =
        fuse(model, [](const Case& /*fused*/, const auto& /*parts*/) { return std::nullopt; });
    for (const NodePair& pair : fusion.fused) ++fused[pair.rule];
    for (const NodePair& pair : fusion.refused) ++refused[pair.rule];
    const Tensor input = random.drawn({1, 5, 4, 3}, -3, 3);
    const Tensors truth = evaluated(model, fusion.graph, input);
    const Tensors actual = evaluated(fusion.graph, fusion.graph, input);
    for (const auto& [name, value] : model.outputs)
      ASSERT_THAT(actual[value]->values(),
                  testing::Pointwise(testing::DoubleNear(input.dtype == DType::f16 ? 0.05 : 1e-5),
                                     truth[value]->values()));
    for (const Node& node : fusion.graph.nodes) {
      if (node.sources.size() == 1) continue;
      ASSERT_EQ(disprove_fusion(node, test_vector_of(node, truth, {}), model, truth), std::nullopt);
      Node wrong = node;
      wrong.c->activation = {ActivationType::lu_brelu, 100, 99};
      ASSERT_NE(disprove_fusion(wrong, test_vector_of(wrong, truth, {}), model, truth), std::nullopt);
    }
  }
  for (const char* rule : {"pad", "batch_norm", "add_mul_add", "activation"})
    EXPECT_GT(fused[rule], 50) << rule;
  EXPECT_GT(fused["residual"], 3);
  for (const char* rule : {"pad", "batch_norm", "activation"}) EXPECT_GT(refused[rule], 10) << rule;
}

TEST(LayoutChoice, AnyChoiceKeepsTheValuesOfRandomGraphs) {
  int changed = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph random(seed);
    const Graph& model = random.graph();
    Graph moved = model;
    Random choices(seed);
    choose_layouts(moved, [&](const Case& /*own*/, const Case& /*other*/, bool /*is_usual*/) {
      return !choices.one_in(4);
    });
    changed += std::ranges::any_of(moved.nodes, [](const Node& node) { return node.is_host_op("transpose"); })
                   ? 1
                   : 0;
    const Tensor input = random.drawn({1, 5, 4, 3}, -3, 3);
    const Tensors truth = evaluated(model, model, input);
    const Tensors actual = evaluated(moved, moved, input);
    for (std::size_t output = 0; output < model.outputs.size(); ++output)
      ASSERT_THAT(
          actual[moved.outputs[output].second]->values(),
          testing::Pointwise(testing::DoubleNear(1e-6), truth[model.outputs[output].second]->values()));
  }
  EXPECT_GT(changed, 150);
}

template <typename Proto>
Proto parsed(const Path& file) {
  Proto proto;
  proto.ParseFromString(read_file(file));
  return proto;
}

// Runs one of ONNX's own test models, with all inputs but the first as constants. Gives the types of its
// nodes, or none if the importer refuses it.
Names run_onnx_model(const Path& folder) {
  const auto tensor_file = [&](const char* kind, std::size_t index) {
    return folder / "test_data_set_0" / (kind + std::to_string(index) + ".pb");
  };
  auto model = parsed<onnx::ModelProto>(folder / "model.onnx");
  for (int index = 1; std::filesystem::exists(tensor_file("input_", index)); ++index) {
    onnx::TensorProto& constant = *model.mutable_graph()->add_initializer() =
        parsed<onnx::TensorProto>(tensor_file("input_", index));
    constant.set_name(model.graph().input(index).name());
    // Some releases store bfloat16 as uint16.
    constant.set_data_type(model.graph().input(index).type().tensor_type().elem_type());
  }
  const TemporaryFolder scratch;
  write_file(scratch.path() / "model.onnx", model.SerializeAsString(), false);
  Names files;
  Graph graph;
  try {
    graph = read_onnx(scratch.path() / "model.onnx", {}, files);
  } catch (const InputError&) {
    return {};
  }
  if (!graph.unknown.empty() || graph.inputs.size() != 1 ||
      graph.outputs.size() != static_cast<std::size_t>(model.graph().output_size()))
    return {};
  const auto load = [&](const char* kind, std::size_t index) {
    return onnx_constant(parsed<onnx::TensorProto>(tensor_file(kind, index)), folder, files);
  };
  const Value input = load("input_", 0);
  // The reader takes a declared extent of 0 for an open one.
  if (element_count(input.shape) == 0) return {};
  const Tensors actual = evaluated(graph, graph, *input.constant);
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    const Value expected = load("output_", output);
    const ValueId value = graph.outputs[output].second;
    EXPECT_EQ(graph.values[value].shape, expected.shape);
    double scale = 1;
    for (const double real : expected.constant->values())
      scale = std::max(scale, std::isfinite(real) ? std::abs(real) : 0);
    EXPECT_THAT(actual[value]->values(), testing::Pointwise(testing::NanSensitiveDoubleNear(2e-5 * scale),
                                                            expected.constant->values()));
  }
  Names types;
  for (const onnx::NodeProto& node : model.graph().node()) types.push_back(node.op_type());
  return types;
}

TEST(OnnxImport, WhateverItTakesOfOnnxsOwnTestsComesOutRight) {
  std::set<std::string> types;
  int models = 0;
  for (const char* part : {"node", "pytorch-converted"}) {
    for (const auto& entry : std::filesystem::directory_iterator(Path(ONNX_TEST_DATA) / part)) {
      SCOPED_TRACE(entry.path());
      const Names own = run_onnx_model(entry.path());
      types.insert(own.begin(), own.end());
      models += own.empty() ? 0 : 1;
    }
  }
  RecordProperty("models", models);
  EXPECT_THAT(types,
              testing::IsSupersetOf({"Conv",      "Gemm",           "MatMul",          "BatchNormalization",
                                     "Clip",      "MaxPool",        "AveragePool",     "GlobalAveragePool",
                                     "Reshape",   "Flatten",        "Transpose",       "Concat",
                                     "Pad",       "Resize",         "Softmax",         "ReduceMean",
                                     "Slice",     "Split",          "Gather",          "Squeeze",
                                     "Unsqueeze", "QuantizeLinear", "DequantizeLinear"}));
}

}  // namespace
}  // namespace fuselab
