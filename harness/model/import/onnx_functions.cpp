// The ONNX operators that reduce, compare and select.
#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

Value value_of_type(onnx::TensorProto::DataType type) { return typed_value("", {}, onnx_type(type)); }

ValueId reduced(OnnxNode& node, const std::string& name, ValueId input) {
  const Shape from = node.shape();
  const bool is_global = node.op.starts_with("Global");
  Shape axes = node.wholes_from(1, "axes").value_or(Shape{});
  if (node.whole("noop_with_empty_axes", 0) == 0 && axes.empty())
    axes = counting(is_global ? 2 : 0, std::ssize(from));
  if (node.type().is_real()) node.require_floats();
  const bool keeps_axes = node.whole("keepdims", 1) != 0;
  if (node.type().is_real() || (name != "sum" && name != "prod"))
    return add_reduction(node.builder, name, input, axes, keeps_axes, Layout::nchw);
  // Integers are summed in double, which neither wraps nor keeps more than 53 bits.
  const HostOp host_op = reduce_op(name, from, axes, keeps_axes);
  const auto guard = [host_op, type = &node.type()](const std::vector<Reals>& values) {
    const Reals results = host_op.compute(values);
    if (const auto fault = storage_fault({results.begin(), results.end()}, *type)) reject("{}", *fault);
  };
  const ValueId made = node.builder.add_host_op(host_op, {input});
  if (node.builder[made].constant) {
    guard({node.constant(0)});
  } else {
    node.builder.graph().nodes.back().guard = guard;
  }
  return made;
}

// An activation may come before the reduction, and one after it.
Translation reduction(const char* name, Activation before = {}, Activation after = {}) {
  return [=](OnnxNode& node) -> ValueIds {
    const auto activated = [&](ValueId value, const Activation& activation) {
      if (activation == Activation{}) return value;
      node.require_floats();
      return node.builder.activate(value, activation);
    };
    return {activated(reduced(node, name, activated(node.input(0), before)), after)};
  };
}

ValueIds translate_arg_max(OnnxNode& node) {
  if (node.whole("select_last_index", 0) != 0) throw UnknownForm("with select_last_index");
  return {node.builder.add_host_op(reduce_op(node.op == "ArgMax" ? "arg_max" : "arg_min", node.shape(),
                                             {node.whole("axis", 0)}, node.whole("keepdims", 1) != 0),
                                   {node.input(0)}, value_of_type(onnx::TensorProto::INT64))};
}

ValueIds translate_where(OnnxNode& node) {
  if (&node.type(1) != &node.type(2)) reject("its inputs differ in type");
  return {node.builder.apply("where", {node.input(0), node.input(1), node.input(2)},
                             typed_value("", {}, node.type(1)))};
}

}  // namespace

Translations onnx_functions() {
  using enum ActivationType;
  Translations all{
      {"ReduceMean", reduction("mean")},
      {"GlobalAveragePool", reduction("mean")},
      {"ReduceMax", reduction("max")},
      {"GlobalMaxPool", reduction("max")},
      {"ReduceMin", reduction("min")},
      {"ReduceSum", reduction("sum")},
      {"ReduceProd", reduction("prod")},
      {"ReduceL1", reduction("sum", {abs})},
      {"ReduceL2", reduction("sum", {square}, {sqrt})},
      {"ReduceSumSquare", reduction("sum", {square})},
      {"ArgMax", translate_arg_max},
      {"ArgMin", translate_arg_max},
      {"Where", translate_where},
      {"Sign", [](OnnxNode& node) { return ValueIds{node.builder.apply("sign", {node.input(0)})}; }}};
  for (const auto& [type, function] : std::map<std::string, std::string>{{"Equal", "equal"},
                                                                         {"Less", "less"},
                                                                         {"LessOrEqual", "less_equal"},
                                                                         {"Greater", "greater"},
                                                                         {"GreaterOrEqual", "greater_equal"},
                                                                         {"And", "and"},
                                                                         {"Or", "or"},
                                                                         {"Xor", "xor"},
                                                                         {"Not", "not"},
                                                                         {"IsNaN", "isnan"}}) {
    all[type] = [function = function](OnnxNode& node) {
      for (std::size_t index = 0; index < node.inputs.size(); ++index) {
        if (&node.type(index) != &node.type()) reject("its inputs differ in type");
      }
      // This is how a one-hot encoding is written, and other numbers would give only zeros.
      if (node.op == "Equal" && !node.type().is_real() && node.builder[node.input(1)].constant &&
          element_count(node.shape(1)) > 1) {
        const auto [least, most] = std::ranges::minmax(node.builder[node.input(1)].constant->values());
        draw_within(node.builder, node.input(0), {least, most});
      }
      return ValueIds{node.builder.apply(function, node.inputs, value_of_type(onnx::TensorProto::BOOL))};
    };
  }
  return all;
}

}  // namespace fuselab
