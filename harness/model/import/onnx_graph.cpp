#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

// Protocol Buffers cannot hold more.
constexpr std::uintmax_t kLargestModelBytes = (1U << 31U) - 1;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Operators that fuselab lacks, but whose output is known to have their input's shape.
bool keeps_shape(const std::string& type) {
  static const Names types{"Celu",
                           "Cos",
                           "Erf",
                           "Exp",
                           "Floor",
                           "GroupNormalization",
                           "Gelu",
                           "InstanceNormalization",
                           "LayerNormalization",
                           "Log",
                           "LogSoftmax",
                           "LpNormalization",
                           "LRN",
                           "Mish",
                           "Reciprocal",
                           "Round",
                           "Selu",
                           "Sign",
                           "Sin",
                           "Softsign"};
  return contains(types, type);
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
    translations_.merge(onnx_op());
    if (!model_.ParseFromString(read_file(file, kLargestModelBytes)))
      throw InputError(file.string() + ": this is not an ONNX model, or it is truncated");
    for (const auto& set : model_.opset_import()) {
      if (is_standard(set.domain())) opset_ = set.version();
    }
    // The opsets come after the graph, so a file that is cut between two fields lacks them.
    if (model_.graph().output().empty() || opset_ < 1)
      throw InputError(
          file.string() +
          ": this is not an ONNX model, or it is truncated: it lacks its graph's outputs or its opset");
  }

  Graph read(const InputShapes& shapes) {
    const onnx::GraphProto& source = model_.graph();
    for (const onnx::TensorProto& tensor : source.initializer())
      guarded(fmt::format("{}: the constant '{}'", file_.string(), tensor.name()),
              [&] { ids_[tensor.name()] = builder_.add_value(onnx_constant(tensor, file_, files_)); });
    for (const onnx::ValueInfoProto& input : source.input())
      guarded(fmt::format("{}: the input '{}'", file_.string(), input.name()),
              [&] { add_input(input, shapes); });
    std::set<std::string> given;
    for (const auto& [name, id] : ids_) given.insert(name);
    std::vector<Wiring> wiring;
    std::set<std::string> written = given;
    for (const onnx::NodeProto& node : source.node()) {
      wiring.push_back({fmt::format("{}: the {} node '{}'", file_.string(), node.op_type(), name_of(node)),
                        {node.input().begin(), node.input().end()},
                        {node.output().begin(), node.output().end()}});
      if (node.output().empty()) throw InputError(wiring.back().place + ": it has no output");
      written.insert(node.output().begin(), node.output().end());
    }
    for (const std::size_t position : working_order(wiring, given))
      guarded(wiring[position].place,
              [&] { add_node(source.node(static_cast<int>(position)), wiring[position].place); });

    Graph& graph = builder_.graph();
    if (left_out_ > 0)
      graph.unknown.push_back(fmt::format("{}: {} left out, since no shape is known after such an operator",
                                          file_.string(), counted(left_out_, "node")));
    for (const onnx::ValueInfoProto& output : source.output()) {
      if (!written.contains(output.name()))
        throw InputError(
            fmt::format("{}: the output '{}' is dangling: no node writes it", file_.string(), output.name()));
      if (ids_.contains(output.name())) graph.outputs.emplace_back(output.name(), ids_.at(output.name()));
    }
    quantize_nodes(graph, dequantized_);
    remove_unread_nodes(graph);
    return std::move(graph);
  }

 private:
  static void guarded(const std::string& place, const std::function<void()>& action) {
    try {
      action();
    } catch (const CaseError& error) {
      throw InputError(place + ": " + error.what());
    }
  }

  static std::string name_of(const onnx::NodeProto& node) {
    return !node.name().empty() || node.output().empty() ? node.name() : node.output(0);
  }

  void add_input(const onnx::ValueInfoProto& input, const InputShapes& shapes) {
    // Older models list their constants among the inputs too.
    if (ids_.contains(input.name())) return;
    const std::int32_t type = input.type().tensor_type().elem_type();
    if (type == onnx::TensorProto::DOUBLE) throw CaseError("", "fuselab has no kernels for doubles");
    ids_[input.name()] = builder_.graph().inputs.emplace_back(builder_.add_value(
        {input.name(), settled_shape(file_.string(), input.name(), declared_shape(input), shapes),
         onnx_dtype(type)}));
  }

  std::vector<ValueId> translate(OnnxNode& node) {
    const auto translation = translations_.find(node.proto.op_type());
    if (translation == translations_.end() || !is_standard(node.proto.domain()))
      throw UnknownForm(is_standard(node.proto.domain()) ? "" : "of " + node.proto.domain());
    std::vector<ValueId> made = translation->second(node);
    for (const onnx::AttributeProto& attribute : node.proto.attribute()) {
      if (!node.asked.contains(attribute.name()))
        throw CaseError("",
                        unknown_name("attribute", attribute.name(), {node.asked.begin(), node.asked.end()}));
    }
    return made;
  }

  // Its outputs go on only where the model or the operator tells their shape.
  std::vector<ValueId> add_unknown(OnnxNode& node, const UnknownForm& form) {
    std::vector<ValueId> made;
    const DType usual_type = node.has(0) ? builder_[node.input(0)].dtype : DType::f32;
    for (const std::string& name : node.proto.output()) {
      Value value{name, {}, usual_type};
      std::optional<Shape> shape = !made.empty()                                      ? std::nullopt
                                   : keeps_shape(node.proto.op_type()) && node.has(0) ? node.shape()
                                                                                      : form.shape();
      for (const auto* list : {&model_.graph().value_info(), &model_.graph().output()}) {
        const auto info = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
        if (info == list->end() || !declared_shape(*info) ||
            std::ranges::count(*declared_shape(*info), -1) > 0)
          continue;
        shape = declared_shape(*info);
        value.dtype = onnx_dtype(info->type().tensor_type().elem_type());
      }
      if (!shape) break;
      value.shape = *shape;
      made.push_back(builder_.add_value(std::move(value)));
    }
    builder_.add_unknown(node.inputs,
                         made.empty() ? std::vector{builder_.add_value({node.proto.output(0)})} : made);
    return made;
  }

  void add_node(const onnx::NodeProto& proto, const std::string& place) {
    OnnxNode node{proto,
                  {},
                  opset_,
                  builder_,
                  dequantized_,
                  [this](const onnx::TensorProto& tensor) { return onnx_constant(tensor, file_, files_); }};
    Names& unknown = builder_.graph().unknown;
    const auto name_unknown = [&](const std::string& form) {
      unknown.push_back(
          fmt::format("{}: unknown operator {}{}{}", place, proto.op_type(), form.empty() ? "" : " ", form));
    };
    for (const std::string& name : proto.input()) {
      if (name.empty() || ids_.contains(name)) {
        node.inputs.push_back(name.empty() ? kAbsent : ids_.at(name));
        continue;
      }
      if (unknown.empty())
        throw CaseError(
            "",
            fmt::format("its input '{}' is a further output of its producer, which fuselab does not compute",
                        name));
      if (!translations_.contains(proto.op_type())) name_unknown("");
      ++left_out_;
      return;
    }
    builder_.begin(name_of(proto), proto.op_type());
    const auto first_new = static_cast<ValueId>(builder_.graph().values.size());
    std::vector<ValueId> made;
    try {
      made = translate(node);
    } catch (const UnknownForm& form) {
      name_unknown(form.what());
      made = add_unknown(node, form);
    }
    for (int output = 0; output < std::min<std::int64_t>(std::ssize(made), proto.output_size()); ++output) {
      ids_[proto.output(output)] = made[output];
      if (made[output] >= first_new) builder_[made[output]].name = proto.output(output);
    }
  }

  const Path& file_;
  Names& files_;
  onnx::ModelProto model_;
  std::int64_t opset_ = 0;
  Translations translations_ = onnx_operators();
  GraphBuilder builder_;
  std::map<std::string, ValueId> ids_;
  DequantizedConstants dequantized_;
  std::int64_t left_out_ = 0;
};

}  // namespace

Graph read_onnx(const Path& file, const InputShapes& shapes, Names& files) {
  return OnnxReader(file, files).read(shapes);
}

}  // namespace fuselab
