// The ONNX operators that reduce, compare and select.
#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

Value value_of_type(onnx::TensorProto::DataType type) { return typed_value("", {}, onnx_type(type)); }

// Integers are summed in double, which neither wraps nor keeps more than 53 bits.
ValueId add_integer_sums(OnnxNode& node, const HostOp& host_op, ValueId input) {
  const auto guard = [host_op, type = &node.type()](const std::vector<Reals>& values) {
    const Reals results = host_op.compute(values);
    if (const auto fault = storage_fault({results.begin(), results.end()}, *type)) reject("{}", *fault);
  };
  const ValueId made = node.builder.add_host_op(host_op, {input});
  if (node.builder[made].constant) {
    guard({node.builder[input].constant->values()});
  } else {
    node.builder.graph().nodes.back().guard = guard;
  }
  return made;
}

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
  return add_integer_sums(node, reduce_op(name, from, axes, keeps_axes), input);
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

ValueIds translate_running_sum(OnnxNode& node) {
  if (node.type().is_real()) node.require_floats();
  const Shape axis = node.required(1, "axis");
  if (axis.size() != 1) reject("its axis must be one number");
  const auto in_order = [&](ValueId value) {
    return node.whole("reverse", 0) != 0 ? add_slice(node.builder, value, axis[0], -1, -INT32_MAX, -1)
                                         : value;
  };
  const HostOp host_op = running_sum_op(node.shape(), axis[0], node.whole("exclusive", 0) == 0);
  const ValueId input = in_order(node.input(0));
  return {in_order(node.type().is_real() ? node.builder.add_host_op(host_op, {input})
                                         : add_integer_sums(node, host_op, input))};
}

ValueIds translate_triangle(OnnxNode& node) {
  const Shape from = node.shape();
  const Shape offset = node.wholes_from(1, "k").value_or(Shape{0});
  if (from.size() < 2 || offset.size() != 1) reject("it needs matrices, and one number for their diagonal");
  const Shape matrix(from.end() - 2, from.end());
  const std::int64_t side = node.whole("upper", 1) != 0 ? 1 : -1;
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals output = inputs[0];
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      if (side * (index % matrix[1] - index / matrix[1] % matrix[0] - offset[0]) < 0) output[index] = 0;
    }
    return output;
  };
  return {node.builder.add_host_op({"triangle", from, compute}, {node.input(0)})};
}

ValueId gathered_elements(OnnxNode& node, std::int64_t axis, ValueId positions) {
  const Shape from = node.shape();
  return add_indexing(node.builder, gather_elements_op(from, axis, node.builder[positions].shape),
                      {node.input(0), positions}, {from[axis_of(axis, from.size())]});
}

ValueIds translate_top(OnnxNode& node) {
  node.asked.insert("sorted");
  const Shape count = node.has(1) ? node.required(1, "k") : Shape{node.whole("k", -1)};
  if (count.size() != 1) reject("its k must be one number");
  const std::int64_t axis = node.whole("axis", -1);
  const ValueId positions =
      node.builder.add_host_op(top_positions_op(node.shape(), axis, count[0], node.whole("largest", 1) != 0),
                               {node.input(0)}, value_of_type(onnx::TensorProto::INT64));
  return {gathered_elements(node, axis, positions), positions};
}

ValueIds translate_indexing_by_rows(OnnxNode& node) {
  if (node.whole("batch_dims", 0) != 0) throw UnknownForm("with the attribute batch_dims");
  node.choice("reduction", {"none"});
  return {add_indexing_by_rows(node.builder, node.input(0), node.input(1),
                               node.op == "ScatterND" ? node.input(2) : kAbsent)};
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
      {"CumSum", translate_running_sum},
      {"Trilu", translate_triangle},
      {"TopK", translate_top},
      {"GatherND", translate_indexing_by_rows},
      {"ScatterND", translate_indexing_by_rows},
      {"GatherElements",
       [](OnnxNode& node) {
         return ValueIds{gathered_elements(node, node.whole("axis", 0), node.input(1))};
       }},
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
