#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/model/import/layers.h"
#include "harness/model/import/operator_node.h"
#include "harness/spec/case_fields.h"
#include "harness/spec/npy.h"
#include "harness/spec/operators.h"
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
const std::map<std::string, Names>& host_op_keys() {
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

std::int64_t stated_axis(const JsonNode& node) {
  return node.find("axis") ? node.at("axis").whole(-kMaxRank, kMaxRank) : -1;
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
  JsonGraphReader(const JsonNode& root, const ImportOptions& options, Names& files)
      : root_(root), files_(files), builder_(options) {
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
      const Names outputs = names_under(node, "outputs");
      wiring.push_back({node.place(), node.text_or("name", outputs.front()), node.at("op").text(),
                        names_under(node, "inputs"), outputs});
      written.insert(outputs.begin(), outputs.end());
    }
    const Names inputs = root_.find("inputs") ? names_under(root_, "inputs") : Names{};
    for (const auto& [name, node] : declared_) {
      const bool is_input = root_.find("inputs") ? contains(inputs, name) : !written.contains(name);
      if (!node.find("file") && !node.find("values") && !is_input) continue;
      read_at(node.place(), [&, &own = name, &entry = node] { add_given(own, entry); });
    }
    for (const std::string& name : inputs) {
      if (!builder_.ids().contains(name))
        root_.at("inputs").fail(fmt::format("'{}' is not among the tensors", name));
    }
    builder_.add_nodes(wiring, [&](std::size_t position, const ValueIds& ids) {
      return add_node(nodes[position], wiring[position], ids);
    });
    for (const JsonNode& name : root_.at("outputs").one_or_many()) {
      if (!written.contains(name.text())) name.fail("no node writes this tensor");
      builder_.add_output(name.text());
    }
    remove_unread_nodes(builder_.graph());
    return std::move(builder_.graph());
  }

 private:
  // null stands for an optional tensor that is left out.
  static Names names_under(const JsonNode& node, const char* key) {
    Names names;
    for (const JsonNode& name : node.at(key).one_or_many())
      names.push_back(name.json().is_null() ? "" : name.text());
    return names;
  }

  std::optional<JsonNode> stated(const std::string& tensor, const char* key) const {
    return declared_.contains(tensor) ? declared_.at(tensor).find(key) : std::nullopt;
  }

  // What "tensors" says of it, over what `usual` has.
  Value described(const std::string& name, Value usual) const {
    usual.name = name;
    if (const auto type = stated(name, "dtype")) usual.dtype = read_dtype(*type);
    if (const auto scales = stated(name, "quantization")) usual.quantization = read_quantization(*scales);
    if (!is_quantized(usual.dtype)) usual.quantization.reset();
    if (is_quantized(usual.dtype) && !usual.quantization)
      declared_.at(name).fail("an 8-bit tensor needs its quantization");
    return usual;
  }

  void add_given(const std::string& name, const JsonNode& node) {
    Value value = described(name, {});
    const std::optional<Shape> shape =
        node.find("shape") ? std::optional(read_shape(node.at("shape"))) : std::nullopt;
    if (!node.find("file") && !node.find("values")) return builder_.add_input(value, shape);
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
    builder_.ids()[name] = builder_.add_value(std::move(value));
  }

  ValueIds add_node(const JsonNode& node, const Wiring& wiring, const ValueIds& inputs) {
    // It follows an unknown operator, so nothing is known of its shapes.
    if (inputs.size() < wiring.inputs.size()) return {};
    const auto alias = nnapi_names().find(to_lower(wiring.type));
    const NnapiName meaning = alias != nnapi_names().end() ? alias->second : NnapiName{to_lower(wiring.type)};
    std::vector<Value> outputs;
    for (const std::string& name : wiring.outputs)
      outputs.push_back(described(name, builder_.like(inputs.front())));
    const Operator* op = builder_.options().operator_for(wiring.type);
    if (op == nullptr && !host_op_keys().contains(meaning.op)) op = find_builtin_operator(meaning.op);
    ValueIds made;
    if (op != nullptr) {
      made = op->info().is_formula() ? add_formula(node, *op, inputs, wiring.outputs)
                                     : add_operator(node, *op, meaning, inputs, outputs);
    } else if (host_op_keys().contains(meaning.op)) {
      made = {add_host_op(node, meaning.op, inputs, outputs)};
    } else {
      made = add_unknown(node, wiring, inputs);
    }
    for (std::size_t output = 0; output < made.size(); ++output) {
      const Value& value = builder_[made[output]];
      const std::optional<JsonNode> shape = stated(wiring.outputs[output], "shape");
      if (shape && read_shape(*shape) != value.shape)
        shape->fail("its node gives " + shape_text(value.shape));
    }
    return made;
  }

  static void allow_keys(const JsonNode& node, Names own) {
    own.insert(own.end(), {"name", "op", "inputs", "outputs", "activation", "fuse_code"});
    node.allow_keys(own);
  }

  ValueIds add_operator(const JsonNode& node, const Operator& op, const NnapiName& meaning,
                        const ValueIds& inputs, const std::vector<Value>& outputs) {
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
      if (is_quantized(output.dtype) && !keeps_scale && !stated(output.name, "quantization"))
        node.fail(fmt::format("its output '{}' is 8-bit, and needs its quantization under \"tensors\"",
                              output.name));
    }
    const std::size_t nodes = builder_.graph().nodes.size();
    ValueIds made = builder_.add_operator(c, inputs, outputs);
    for (const std::string& key : builder_.graph().nodes.size() > nodes ? keys : Names{}) {
      const Field& field = *op.find_field(key);
      const FieldValue& found = builder_.graph().nodes.back().c.value().fields.at(key);
      if (node.find(key) && field.kind != FieldKind::shape && found != c.fields.at(key))
        node.at(key).fail("its tensors say otherwise");
    }
    return made;
  }

  ValueIds add_formula(const JsonNode& node, const Operator& op, const ValueIds& inputs, const Names& names) {
    Names keys = op.info().axes;
    for (const Field& field : op.info().fields) keys.push_back(field.name);
    allow_keys(node, keys);
    std::vector<std::optional<Value>> outputs;
    for (const std::string& name : names) outputs.push_back(with_stated_shape(name, inputs.front()));
    ValueIds made = add_operator_file_node(builder_, op, inputs, node, outputs);
    made.front() = activated(node, made.front());
    return made;
  }

  ValueId activated(const JsonNode& node, ValueId value) {
    const Activation activation = activation_of(node);
    if (activation == Activation{}) return value;
    builder_[value].name += " before its activation";
    return builder_.activate(value, activation);
  }

  static Pooling pooling_of(const JsonNode& node, const Shape& from, bool is_max) {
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
    return pooling;
  }

  HostOp host_op_of(const JsonNode& node, const std::string& op, const ValueIds& inputs) {
    const Shape from = builder_[inputs.front()].shape;
    if (op.ends_with("_pool")) return pool_op(from, pooling_of(node, from, op == "max_pool"));
    if (op == "reshape") return reshape_op(from, whole_numbers(node.at("shape")));
    if (op == "flatten") return reshape_op(from, {from.empty() ? 1 : from.front(), -1});
    if (op == "transpose") return transpose_op(from, whole_numbers(node.at("order")));
    if (op == "mean")
      return reduce_op("mean", from, whole_numbers(node.at("axes")), node.flag_or("keep_axes", false));
    if (op == "resize") {
      const bool is_nearest = node.find("mode") && node.at("mode").one_of({"linear", "nearest"}, "mode") == 1;
      return resize_op(
          from, read_shape(node.at("shape")),
          is_nearest ? Resizing{Resizing::Mapping::asymmetric, Resizing::Sampling::floor} : Resizing{});
    }
    if (op == "concat") return concat_op(builder_.shapes(inputs), stated_axis(node));
    std::array<Shape, 2> pads;
    for (const JsonNode& pair : node.at("padding").elements()) {
      const Shape both = whole_numbers(pair);
      if (both.size() != 2) pair.fail("expected [before, after]");
      for (const std::size_t side : {0, 1}) pads.at(side).push_back(both[side]);
    }
    return pad_op(from, pads[0], pads[1], PadMode::constant, node.number_or("value", 0));
  }

  ValueId add_host_op(const JsonNode& node, const std::string& op, const ValueIds& inputs,
                      const std::vector<Value>& outputs) {
    allow_keys(node, host_op_keys().at(op));
    if (outputs.size() > 1 || (inputs.size() > 1 && op != "concat") ||
        std::ranges::count(inputs, kAbsent) > 0)
      node.fail(
          fmt::format("{} has {} and one output", op, op == "concat" ? "no optional input" : "one input"));
    ValueId value = inputs.front();
    const Shape from = builder_[value].shape;
    if (op == "softmax") {
      const std::size_t axis = axis_of(stated_axis(node), from.size());
      if (!is_float(builder_[value].dtype)) value = builder_.apply("convert", {value}, Value{"as reals"});
      value = add_softmax(builder_, value, axis, axis, node.find("beta") ? node.at("beta").single() : 1);
    } else if (op.ends_with("_pool") && builder_[value].quantization == outputs.front().quantization) {
      value = add_pool(builder_, value, pooling_of(node, from, op == "max_pool"));
    } else {
      value = builder_.add_host_op(host_op_of(node, op, inputs), inputs, outputs.front());
    }
    if (builder_[value].dtype != outputs.front().dtype)
      value = builder_.apply("convert", {value}, outputs.front());
    return activated(node, value);
  }

  std::optional<Value> with_stated_shape(const std::string& name, ValueId like) const {
    const std::optional<JsonNode> shape = stated(name, "shape");
    if (!shape) return std::nullopt;
    Value value = described(name, builder_.like(like));
    value.shape = read_shape(*shape);
    return value;
  }

  ValueIds add_unknown(const JsonNode& node, const Wiring& wiring, const ValueIds& inputs) {
    Names known = builtin_operator_names();
    for (const auto& [name, keys] : host_op_keys()) known.push_back(name);
    for (const auto& [name, meaning] : nnapi_names()) known.push_back(to_upper(name));
    return builder_.add_unknown(
        node.at("op").place() + ": " + unknown_name("operator", wiring.type, known), wiring, inputs,
        [&](const std::string& name) { return with_stated_shape(name, inputs.front()); });
  }

  const JsonNode& root_;
  Names& files_;
  std::map<std::string, JsonNode> declared_;
  GraphBuilder builder_;
};

}  // namespace

Graph read_json_graph(const JsonNode& root, const ImportOptions& options, Names& files) {
  return JsonGraphReader(root, options, files).read();
}

}  // namespace fuselab
