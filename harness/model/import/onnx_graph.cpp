#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

// Protocol Buffers cannot hold more.
constexpr std::uintmax_t kLargestModelBytes = (1U << 31U) - 1;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Operators that fuselab lacks, but whose output is known to have their input's shape.
bool keeps_shape(const std::string& type) {
  static const Names elementwise{"Celu", "Cos",        "Erf",   "Exp",  "Floor", "Gelu", "Log",
                                 "Mish", "Reciprocal", "Round", "Selu", "Sign",  "Sin",  "Softsign"};
  return contains(elementwise, type) || type.ends_with("Normalization") || type == "LRN" ||
         type == "LogSoftmax";
}

// -1 stands for an extent that is open.
std::optional<Shape> declared_shape(const onnx::ValueInfoProto& info) {
  if (!info.type().tensor_type().has_shape()) return std::nullopt;
  Shape shape;
  for (const auto& dimension : info.type().tensor_type().shape().dim())
    shape.push_back(dimension.dim_value() > 0 ? dimension.dim_value() : -1);
  return shape;
}

class OnnxReader {
 public:
  OnnxReader(const Path& file, Names& files) : file_(file), files_(files) {
    translations_.merge(onnx_arithmetic());
    translations_.merge(onnx_host_ops());
    // The opsets come after the graph, so a file that is cut between two fields lacks them.
    if (!model_.ParseFromString(read_file(file, kLargestModelBytes)) || model_.graph().output().empty() ||
        model_.opset_import().empty())
      throw InputError(file.string() +
                       ": this is not an ONNX model with outputs and an opset, or it is truncated");
    for (const auto& set : model_.opset_import()) {
      if (is_standard(set.domain())) opset_ = set.version();
    }
  }

  Graph read(const InputShapes& shapes) {
    const onnx::GraphProto& source = model_.graph();
    for (const onnx::TensorProto& tensor : source.initializer())
      read_at(place("constant", tensor.name()), [&] {
        builder_.ids()[tensor.name()] = builder_.add_value(onnx_constant(tensor, file_, files_));
      });
    for (const onnx::ValueInfoProto& input : source.input())
      read_at(place("input", input.name()), [&] { add_input(input, shapes); });
    std::vector<Wiring> wiring;
    for (const onnx::NodeProto& node : source.node()) {
      const std::string& name = !node.name().empty() || node.output().empty() ? node.name() : node.output(0);
      wiring.push_back({place(node.op_type() + " node", name), name, node.op_type(),
                        Names(node.input().begin(), node.input().end()),
                        Names(node.output().begin(), node.output().end())});
    }
    builder_.add_nodes(wiring, [&](std::size_t position, const ValueIds& inputs) {
      return add_node(source.node(static_cast<int>(position)), wiring[position], inputs);
    });
    Graph& graph = builder_.graph();
    if (left_out_ > 0)
      graph.unknown.push_back(fmt::format("{}: {} left out, since no shape is known after such an operator",
                                          file_.string(), counted(left_out_, "node")));
    for (const onnx::ValueInfoProto& output : source.output())
      read_at(place("output", output.name()), [&] { builder_.add_output(output.name()); });
    quantize_nodes(graph, dequantized_);
    remove_unread_nodes(graph);
    return std::move(graph);
  }

 private:
  std::string place(const std::string& kind, const std::string& name) const {
    return fmt::format("{}: the {} '{}'", file_.string(), kind, name);
  }

  void add_input(const onnx::ValueInfoProto& input, const InputShapes& shapes) {
    // Older models list their constants among the inputs too.
    if (builder_.ids().contains(input.name())) return;
    if (!input.type().has_tensor_type())
      reject("its type is a sequence, an optional or a map, and fuselab takes only tensors");
    const NumberType& type = onnx_type(input.type().tensor_type().elem_type());
    // Drawn values would be negative, and stated ones rounded.
    if (type.name == "double" || (type.stored == DType::s32 && !type.is_signed))
      reject("fuselab takes no inputs of type {}", type.name);
    builder_.add_input(typed_value(input.name(), {}, type), declared_shape(input), shapes);
  }

  ValueIds translate(OnnxNode& node) {
    const auto translation = translations_.find(node.proto.op_type());
    if (translation == translations_.end() || !is_standard(node.proto.domain()))
      throw UnknownForm(is_standard(node.proto.domain()) ? "" : "of " + node.proto.domain());
    if (opset_ < 1) reject("the model names no opset for it, or is truncated");
    ValueIds made = translation->second(node);
    for (const onnx::AttributeProto& attribute : node.proto.attribute()) {
      if (!node.asked.contains(attribute.name()))
        reject("{}", unknown_name("attribute", attribute.name(), {node.asked.begin(), node.asked.end()}));
    }
    return made;
  }

  // Its outputs go on only where the model or the operator tells their shape.
  std::optional<Value> unknown_output(const std::string& name, OnnxNode& node,
                                      const UnknownForm& form) const {
    for (const auto* list : {&model_.graph().output(), &model_.graph().value_info()}) {
      const auto info = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
      const std::optional<Shape> shape = info != list->end() ? declared_shape(*info) : std::nullopt;
      if (shape && std::ranges::count(*shape, -1) == 0)
        return typed_value(name, *shape, onnx_type(info->type().tensor_type().elem_type()));
    }
    if (name != node.proto.output(0) || !node.has(0)) return std::nullopt;
    const std::optional<Shape> shape = keeps_shape(node.proto.op_type()) ? node.shape() : form.shape();
    return shape ? std::optional(typed_value(name, *shape, node.type())) : std::nullopt;
  }

  ValueIds add_node(const onnx::NodeProto& proto, const Wiring& wiring, const ValueIds& inputs) {
    OnnxNode node{proto, inputs, opset_, builder_, dequantized_, file_, files_};
    const bool is_left_out = inputs.size() < wiring.inputs.size();
    left_out_ += is_left_out ? 1 : 0;
    if (is_left_out && translations_.contains(wiring.type)) return {};
    try {
      return translate(node);
    } catch (const UnknownForm& form) {
      builder_.graph().unknown.emplace_back(
          trim(fmt::format("{}: unknown operator {} {}", wiring.place, wiring.type, form.what())));
      if (is_left_out) return {};
      return builder_.add_unknown(inputs, wiring.outputs,
                                  [&](const std::string& name) { return unknown_output(name, node, form); });
    }
  }

  const Path& file_;
  Names& files_;
  onnx::ModelProto model_;
  std::int64_t opset_ = 0;
  Translations translations_ = onnx_operators();
  GraphBuilder builder_;
  DequantizedConstants dequantized_;
  std::int64_t left_out_ = 0;
};

}  // namespace

Graph read_onnx(const Path& file, const InputShapes& shapes, Names& files) {
  return OnnxReader(file, files).read(shapes);
}

}  // namespace fuselab
