#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/model/import/graph_builder.h"
#include "harness/spec/case_fields.h"
#include "harness/spec/npy.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// One of NNAPI's names: the operator that it stands for, and the function or activation that it implies.
struct NnapiName {
  std::string op;
  std::string function{};
  std::optional<Activation> activation{};
};

const std::map<std::string, NnapiName>& nnapi_names() {
  using enum ActivationType;
  static const std::map<std::string, NnapiName> names{{"add", {"elementwise", "add"}},
                                                      {"mul", {"elementwise", "mul"}},
                                                      {"conv_2d", {"conv"}},
                                                      {"depthwise_conv_2d", {"depthwise"}},
                                                      {"relu", {"activation", "", {{relu}}}},
                                                      {"relu1", {"activation", "", {{lu_brelu, 1, -1}}}},
                                                      {"relu6", {"activation", "", {{brelu, 6}}}},
                                                      {"logistic", {"activation", "", {{logistic}}}},
                                                      {"tanh", {"activation", "", {{tanh, 1, 1}}}},
                                                      {"max_pool_2d", {"max_pool"}},
                                                      {"average_pool_2d", {"average_pool"}}};
  return names;
}

// Each host operator, with its own keys.
const std::map<std::string, Names>& glue_keys() {
  static const Names pool{"layout", "kernel_size", "stride", "padding"};
  static const std::map<std::string, Names> keys{{"max_pool", pool},
                                                 {"average_pool", pool},
                                                 {"reshape", {"shape"}},
                                                 {"flatten", {}},
                                                 {"transpose", {"order"}},
                                                 {"concat", {"axis"}},
                                                 {"pad", {"padding", "value"}},
                                                 {"resize", {"shape", "mode"}},
                                                 {"softmax", {"axis", "beta"}},
                                                 {"mean", {"axes", "keep_axes"}}};
  return keys;
}

Shape whole_numbers(const JsonNode& node) {
  Shape numbers;
  for (const JsonNode& element : node.one_or_many())
    numbers.push_back(element.whole(-(1LL << 31), 1LL << 31));
  return numbers;
}

Activation activation_of(const JsonNode& node) {
  const std::optional<JsonNode> code = node.find("fuse_code");
  const std::optional<JsonNode> named = node.find("activation");
  if (code && named) code->fail("give fuse_code or activation, not both");
  if (named && named->is_array()) named->fail_type("one activation");
  if (!code) return named ? read_activations(*named).front() : Activation{};
  const Names codes{"none",       "relu",       "relu1",       "relu6",
                    "fused_none", "fused_relu", "fused_relu1", "fused_relu6"};
  const std::size_t number =
      code->is_number() ? code->whole(0, 3, "a fuse code") : code->one_of(codes, "fuse code") % 4;
  return number == 0 ? Activation{} : nnapi_names().at(codes[number]).activation.value();
}

class JsonGraphReader {
 public:
  JsonGraphReader(const JsonNode& root, const InputShapes& shapes, Names& files)
      : root_(root), shapes_(shapes), files_(files) {
    root.require_version(1);
    if (root.find("cases")) root.fail("this is a config; `fuselab check` takes those");
    root.allow_keys({"version", "name", "tensors", "inputs", "outputs", "nodes"});
    for (const auto& [name, node] : root.at("tensors").members()) {
      node.allow_keys({"shape", "dtype", "quantization", "file", "values"});
      declared_.emplace(name, node);
    }
  }

  Graph read() {
    const std::vector<JsonNode> nodes = root_.at("nodes").one_or_many();
    std::vector<Wiring> wiring;
    std::set<std::string> written;
    for (const JsonNode& node : nodes) {
      wiring.push_back({node.place(), names_under(node, "inputs"), names_under(node, "outputs")});
      written.insert(wiring.back().outputs.begin(), wiring.back().outputs.end());
    }
    const Names inputs = root_.find("inputs") ? names_under(root_, "inputs") : Names{};
    std::set<std::string> given;
    for (const auto& [name, node] : declared_) {
      const bool is_input = root_.find("inputs") ? contains(inputs, name) : !written.contains(name);
      if (!node.find("file") && !node.find("values") && !is_input) continue;
      given.insert(name);
      ids_[name] = guarded(node, [&, &own = name, &entry = node] { return add_given(own, entry); });
    }
    for (const std::string& name : inputs) {
      if (!given.contains(name)) root_.at("inputs").fail(fmt::format("'{}' is not among the tensors", name));
    }
    for (const std::size_t position : working_order(wiring, given))
      guarded(nodes[position], [&] { return add_node(nodes[position], wiring[position]); });
    Graph& graph = builder_.graph();
    for (const JsonNode& name : root_.at("outputs").one_or_many()) {
      if (!written.contains(name.text())) name.fail("no node writes this tensor");
      if (ids_.contains(name.text())) graph.outputs.emplace_back(name.text(), ids_.at(name.text()));
    }
    remove_unread_nodes(graph);
    return std::move(graph);
  }

 private:
  static ValueId guarded(const JsonNode& node, const std::function<ValueId()>& action) {
    try {
      return action();
    } catch (const CaseError& error) {
      node.fail(error.what());
    }
  }

  // null stands for an optional tensor that is left out.
  static Names names_under(const JsonNode& node, const char* key) {
    Names names;
    for (const JsonNode& name : node.at(key).one_or_many())
      names.push_back(name.json().is_null() ? "" : name.text());
    return names;
  }

  // What "tensors" says of it, over what `usual` has.
  Value described(const std::string& name, Value usual) const {
    usual.name = name;
    const auto found = declared_.find(name);
    if (found == declared_.end()) return usual;
    if (const std::optional<JsonNode> type = found->second.find("dtype")) usual.dtype = read_dtype(*type);
    if (const std::optional<JsonNode> stated = found->second.find("quantization"))
      usual.quantization = read_quantization(*stated);
    if (!is_quantized(usual.dtype)) usual.quantization.reset();
    if (is_quantized(usual.dtype) && !usual.quantization)
      found->second.fail("an 8-bit tensor needs its quantization");
    return usual;
  }

  ValueId add_given(const std::string& name, const JsonNode& node) {
    Value value = described(name, {});
    const std::optional<Shape> shape =
        node.find("shape") ? std::optional(read_shape(node.at("shape"))) : std::nullopt;
    if (!node.find("file") && !node.find("values")) {
      value.shape = settled_shape(node.place(), name, shape, shapes_);
      return builder_.graph().inputs.emplace_back(builder_.add_value(std::move(value)));
    }
    NpyArray array;
    for (const JsonNode& element : node.elements_of("values")) array.values.push_back(element.number());
    array.shape = {std::ssize(array.values)};
    try {
      if (node.find("file")) array = parse_npy(read_file(files_.emplace_back(node.at("file").path())));
      value.shape = shape.value_or(array.shape);
      if (element_count(value.shape) != std::ssize(array.values) || array.values.empty() ||
          (array.shape.size() > 1 && !same_extents(array.shape, value.shape)))
        throw InputError(fmt::format("its values are {}, and its shape is {}", shape_text(array.shape),
                                     shape_text(value.shape)));
      value.constant = std::make_shared<Tensor>(to_tensor(array, value.dtype));
    } catch (const InputError& error) {
      node.fail(error.what());
    }
    return builder_.add_value(std::move(value));
  }

  ValueId add_node(const JsonNode& node, const Wiring& wiring) {
    std::vector<ValueId> inputs;
    for (const std::string& name : wiring.inputs) {
      // It follows an unknown operator, so nothing is known of its shapes.
      if (!name.empty() && !ids_.contains(name)) return kAbsent;
      inputs.push_back(name.empty() ? kAbsent : ids_.at(name));
    }
    const std::string type = node.at("op").text();
    builder_.begin(node.text_or("name", wiring.outputs.front()), type);
    const auto alias = nnapi_names().find(to_lower(type));
    const NnapiName meaning = alias != nnapi_names().end() ? alias->second : NnapiName{to_lower(type)};
    std::vector<Value> outputs;
    for (const std::string& name : wiring.outputs)
      outputs.push_back(described(name, builder_.like(inputs.front())));
    const auto op = std::ranges::find(all_operators(), meaning.op,
                                      [](const Operator* known) { return known->info().name; });
    std::vector<ValueId> made;
    if (op != all_operators().end()) {
      made = add_operator(node, **op, meaning, inputs, outputs);
    } else if (glue_keys().contains(meaning.op)) {
      made = {add_host_op(node, meaning.op, inputs, outputs)};
    } else {
      made = add_unknown(node, inputs, outputs);
    }
    for (std::size_t output = 0; output < made.size(); ++output) {
      const Value& value = builder_[ids_[wiring.outputs[output]] = made[output]];
      const auto stated = declared_.find(wiring.outputs[output]);
      if (stated != declared_.end() && stated->second.find("shape") &&
          read_shape(stated->second.at("shape")) != value.shape)
        stated->second.at("shape").fail(fmt::format("its node gives {}", shape_text(value.shape)));
    }
    return kAbsent;
  }

  static void allow_keys(const JsonNode& node, Names own) {
    own.insert(own.end(), {"name", "op", "inputs", "outputs", "activation", "fuse_code"});
    node.allow_keys(own);
  }

  std::vector<ValueId> add_operator(const JsonNode& node, const Operator& op, const NnapiName& meaning,
                                    const std::vector<ValueId>& inputs, const std::vector<Value>& outputs) {
    Case c = default_case(op);
    Names keys;
    for (const Field& field : op.info().fields) {
      if (field.name == "function" && !meaning.function.empty()) {
        c.fields[field.name] = meaning.function;
        continue;
      }
      keys.push_back(field.name);
      const bool follows_from_weights = field.name == "kernel_size" || field.name == "out_channels";
      if (node.find(field.name) || (!field.default_value && !follows_from_weights)) {
        c.fields[field.name] = read_field(node.at(field.name), field);
      } else {
        c.fields.try_emplace(field.name);
      }
    }
    allow_keys(node, keys);
    c.activation = activation_of(node);
    if (meaning.activation && c.activation != Activation{})
      node.fail(node.at("op").text() + " is an activation itself, and takes no other");
    c.activation = meaning.activation.value_or(c.activation);
    const bool keeps_scale = op.info().name == "activation" && c.activation.only_clamps();
    for (const Value& output : outputs) {
      if (is_quantized(output.dtype) && !keeps_scale &&
          !(declared_.contains(output.name) && declared_.at(output.name).find("quantization")))
        node.fail(fmt::format("its output '{}' is 8-bit, and needs its quantization under \"tensors\"",
                              output.name));
    }
    const std::size_t nodes = builder_.graph().nodes.size();
    std::vector<ValueId> made = builder_.add_operator(c, inputs, outputs);
    for (const std::string& key : builder_.graph().nodes.size() > nodes ? keys : Names{}) {
      const Field& field = *op.find_field(key);
      const FieldValue& found = builder_.graph().nodes.back().c.value().fields.at(key);
      if (node.find(key) && field.kind != FieldKind::shape && found != c.fields.at(key))
        node.at(key).fail("its tensors say otherwise");
    }
    return made;
  }

  static HostOp pool_of(const JsonNode& node, const Shape& from, bool is_max) {
    const auto field = [&](const char* name) {
      const Field& of_conv = *operator_named("conv").find_field(name);
      return node.find(name) || !of_conv.default_value ? read_field(node.at(name), of_conv)
                                                       : *of_conv.default_value;
    };
    Pooling pooling{is_max, std::get<std::string>(field("layout")) == "nchw" ? Layout::nchw : Layout::nhwc,
                    std::get<Shape>(field("kernel_size")), std::get<Shape>(field("stride"))};
    const FieldValue padding = field("padding");
    if (padding == FieldValue(std::string("same")))
      pooling.pads =
          same_pads(Image::of(from, pooling.layout), pooling.size, pooling.stride, pooling.dilation);
    if (const auto* pads = std::get_if<Shape>(&padding)) pooling.pads = *pads;
    return pool_op(from, pooling);
  }

  HostOp host_op_of(const JsonNode& node, const std::string& op, const std::vector<ValueId>& inputs) {
    const Shape from = builder_[inputs.front()].shape;
    const auto axis = [&] { return node.find("axis") ? node.at("axis").whole(-kMaxRank, kMaxRank) : -1; };
    if (op.ends_with("_pool")) return pool_of(node, from, op == "max_pool");
    if (op == "reshape") return reshape_op(from, whole_numbers(node.at("shape")));
    if (op == "flatten") return reshape_op(from, {from.at(0), -1});
    if (op == "transpose") return transpose_op(from, whole_numbers(node.at("order")));
    if (op == "softmax") return softmax_op(from, axis(), node.number_or("beta", 1));
    if (op == "mean") return mean_op(from, whole_numbers(node.at("axes")), node.flag_or("keep_axes", false));
    if (op == "resize") {
      const bool is_nearest = node.find("mode") && node.at("mode").one_of({"linear", "nearest"}, "mode") == 1;
      return resize_op(
          from, read_shape(node.at("shape")),
          is_nearest ? Resizing{Resizing::Mapping::asymmetric, Resizing::Sampling::floor} : Resizing{});
    }
    if (op == "concat") {
      std::vector<Shape> parts;
      parts.reserve(inputs.size());
      for (const ValueId input : inputs) parts.push_back(builder_[input].shape);
      return concat_op(parts, axis());
    }
    std::array<Shape, 2> pads;
    for (const JsonNode& pair : node.at("padding").elements()) {
      const Shape both = whole_numbers(pair);
      if (both.size() != 2) pair.fail("expected [before, after]");
      for (const std::size_t side : {0, 1}) pads.at(side).push_back(both[side]);
    }
    return pad_op(from, pads[0], pads[1], PadMode::constant, node.number_or("value", 0));
  }

  ValueId add_host_op(const JsonNode& node, const std::string& op, const std::vector<ValueId>& inputs,
                      const std::vector<Value>& outputs) {
    allow_keys(node, glue_keys().at(op));
    if (outputs.size() > 1 || (inputs.size() > 1 && op != "concat") ||
        std::ranges::count(inputs, kAbsent) > 0)
      node.fail(
          fmt::format("{} has {} and one output", op, op == "concat" ? "no optional input" : "one input"));
    const Activation activation = activation_of(node);
    const ValueId made = builder_.add_host_op(host_op_of(node, op, inputs), inputs, outputs.front());
    if (activation == Activation{}) return made;
    builder_[made].name += " before its activation";
    const ValueId activated = builder_.activate(made, activation);
    builder_[activated].name = outputs.front().name;
    return activated;
  }

  std::vector<ValueId> add_unknown(const JsonNode& node, const std::vector<ValueId>& inputs,
                                   std::vector<Value> outputs) {
    Names known;
    for (const Operator* op : all_operators()) known.push_back(op->info().name);
    for (const auto& [name, keys] : glue_keys()) known.push_back(name);
    for (const auto& [name, meaning] : nnapi_names()) known.push_back(to_upper(name));
    builder_.graph().unknown.push_back(node.at("op").place() + ": " +
                                       unknown_name("operator", node.at("op").text(), known));
    std::vector<ValueId> made;
    for (Value& output : outputs) {
      if (!declared_.contains(output.name) || !declared_.at(output.name).find("shape")) break;
      output.shape = read_shape(declared_.at(output.name).at("shape"));
      made.push_back(builder_.add_value(output));
    }
    builder_.add_unknown(inputs, made.empty() ? std::vector{builder_.add_value(outputs.front())} : made);
    return made;
  }

  const JsonNode& root_;
  const InputShapes& shapes_;
  Names& files_;
  std::map<std::string, JsonNode> declared_;
  std::map<std::string, ValueId> ids_;
  GraphBuilder builder_;
};

}  // namespace

Graph read_json_graph(const JsonNode& root, const InputShapes& shapes, Names& files) {
  return JsonGraphReader(root, shapes, files).read();
}

}  // namespace fuselab
