#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/model/import/onnx_node.h"
#include "harness/model/import/operator_node.h"
#include "harness/model/import/quantized_nodes.h"
#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Operators that fuselab lacks, but whose output is known to have their input's shape.
bool keeps_shape(const std::string& type) {
  static const Names types{"Acos",
                           "Acosh",
                           "Asin",
                           "Asinh",
                           "Atanh",
                           "Celu",
                           "Cosh",
                           "FastGelu",
                           "Gelu",
                           "Hardmax",
                           "Mish",
                           "QuickGelu",
                           "RandomNormalLike",
                           "RandomUniformLike",
                           "ScatterElements",
                           "ScatterND",
                           "Selu",
                           "Shrink",
                           "Sinh",
                           "Softsign",
                           "ThresholdedRelu"};
  return contains(types, type) || type.ends_with("Normalization");
}

// -1 stands for an extent that is open.
std::optional<Shape> declared_shape(const onnx::ValueInfoProto& info) {
  if (!info.type().tensor_type().has_shape()) return std::nullopt;
  Shape shape;
  for (const auto& dimension : info.type().tensor_type().shape().dim())
    shape.push_back(dimension.dim_value() > 0 ? dimension.dim_value() : -1);
  return shape;
}

// Those that an operator file's fields could take.
Json attributes_json(const onnx::NodeProto& node) {
  Json attributes = Json::object();
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_i()) attributes[attribute.name()] = attribute.i();
    if (attribute.has_f() && std::isfinite(attribute.f()))
      attributes[attribute.name()] = single_json(attribute.f());
    if (attribute.has_s()) attributes[attribute.name()] = attribute.s();
  }
  return attributes;
}

class OnnxReader {
 public:
  OnnxReader(const Path& file, const ImportOptions& options, Names& files)
      : file_(file), files_(files), builder_(options) {
    translations_.merge(onnx_arithmetic());
    translations_.merge(onnx_host_ops());
    translations_.merge(onnx_functions());
    translations_.merge(onnx_recurrent_layers());
    translations_.merge(onnx_quantized_operators(translations_));
    // The opsets come after the graph, so a file that is cut between two fields lacks them.
    if (!model_.ParseFromString(read_file(file, kLargestModelBytes)) || model_.graph().output().empty() ||
        model_.opset_import().empty())
      throw InputError(file.string() +
                       ": this is not an ONNX model with outputs and an opset, or it is truncated");
    for (const auto& set : model_.opset_import()) {
      if (is_standard(set.domain())) opset_ = set.version();
    }
  }

  Graph read() {
    const onnx::GraphProto& source = model_.graph();
    for (const onnx::TensorProto& tensor : source.initializer())
      read_at(place("constant", tensor.name()), [&] {
        builder_.ids()[tensor.name()] = builder_.add_value(onnx_constant(tensor, file_, files_));
      });
    for (const onnx::ValueInfoProto& input : source.input())
      read_at(place("input", input.name()), [&] { add_input(input); });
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
    for (const onnx::ValueInfoProto& output : source.output())
      read_at(place("output", output.name()), [&] { builder_.add_output(output.name()); });
    quantize_nodes(graph);
    remove_unread_nodes(graph);
    return std::move(graph);
  }

 private:
  std::string place(const std::string& kind, const std::string& name) const {
    return fmt::format("{}: the {} '{}'", file_.string(), kind, name);
  }

  void add_input(const onnx::ValueInfoProto& input) {
    // Older models list their constants among the inputs too.
    if (builder_.ids().contains(input.name())) return;
    if (!input.type().has_tensor_type())
      reject("its type is a sequence, an optional or a map, and fuselab takes only tensors");
    const NumberType& type = onnx_type(input.type().tensor_type().elem_type());
    // Drawn values would be negative, and stated ones rounded.
    if (type.name == "double" || (type.stored == DType::s32 && !type.is_signed))
      reject("fuselab takes no inputs of type {}", type.name);
    Value value = typed_value(input.name(), {}, type);
    if (type.bits == 1 || (!type.is_real() && to_lower(input.name()).ends_with("mask")))
      value.drawn_from = Range{0, 1};
    builder_.add_input(value, declared_shape(input));
  }

  static std::string key_of(const onnx::NodeProto& node) {
    return is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
  }

  ValueIds translate(OnnxNode& node) {
    const auto translation = translations_.find(key_of(node.proto));
    if (translation == translations_.end())
      throw UnknownForm(is_standard(node.proto.domain()) ? "" : "of " + node.proto.domain());
    if (opset_ < 1) reject("the model names no opset for it, or is truncated");
    ValueIds made = translation->second(node);
    for (const onnx::AttributeProto& attribute : node.proto.attribute()) {
      if (!node.asked.contains(attribute.name()))
        reject("{}", unknown_name("attribute", attribute.name(), {node.asked.begin(), node.asked.end()}));
    }
    return made;
  }

  std::optional<Value> declared_value(const std::string& name) const {
    for (const auto* list : {&model_.graph().output(), &model_.graph().value_info()}) {
      const auto info = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
      const std::optional<Shape> shape = info != list->end() ? declared_shape(*info) : std::nullopt;
      if (shape && std::ranges::count(*shape, -1) == 0 && info->type().tensor_type().elem_type() != 0)
        return typed_value(name, *shape, onnx_type(info->type().tensor_type().elem_type()));
    }
    return std::nullopt;
  }

  // Its outputs go on only where the model or the operator tells their shape.
  std::optional<Value> unknown_output(const std::string& name, OnnxNode& node,
                                      const UnknownForm& form) const {
    if (std::optional<Value> declared = declared_value(name)) return declared;
    if (name != node.proto.output(0) || !node.has(0)) return std::nullopt;
    const std::optional<Shape> shape = keeps_shape(node.proto.op_type()) ? node.shape() : form.shape();
    return shape ? std::optional(typed_value(name, *shape, node.type())) : std::nullopt;
  }

  ValueIds add_node(const onnx::NodeProto& proto, const Wiring& wiring, const ValueIds& inputs) {
    OnnxNode node{proto, inputs, opset_, builder_, file_, files_};
    const Operator* own = builder_.options().operator_for(wiring.type);
    if (inputs.size() < wiring.inputs.size() && (own != nullptr || translations_.contains(key_of(proto))))
      return {};
    if (own != nullptr) {
      std::vector<std::optional<Value>> outputs;
      for (const std::string& name : wiring.outputs) outputs.push_back(declared_value(name));
      return add_operator_file_node(builder_, *own, inputs,
                                    JsonNode::of(attributes_json(proto), wiring.place), outputs);
    }
    try {
      return translate(node);
    } catch (const UnknownForm& form) {
      return builder_.add_unknown(unknown_line(wiring, form), wiring, inputs,
                                  [&](const std::string& name) { return unknown_output(name, node, form); });
    }
  }

  const Path& file_;
  Names& files_;
  onnx::ModelProto model_;
  std::int64_t opset_ = 0;
  Translations translations_ = onnx_operators();
  GraphBuilder builder_;
};

}  // namespace

Graph read_onnx(const Path& file, const ImportOptions& options, Names& files) {
  return OnnxReader(file, options, files).read();
}

}  // namespace fuselab
