#include "harness/spec/case_fields.h"

#include <fmt/format.h>

#include "reference/common/geometry.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLargestExtent = 1LL << 40;
constexpr std::int64_t kLargestCount = 1 << 20;
constexpr double kMostCases = 100000;

struct Alias {
  std::string name;
  ActivationPattern meaning;
};

std::vector<Alias> activation_aliases() {
  std::vector<Alias> aliases;
  for (const auto name : {&ActivationTraits::name, &ActivationTraits::acl_name}) {
    for (std::size_t index = 0; index < kActivations.size(); ++index) {
      aliases.push_back(
          {std::string(kActivations.at(index).*name), {static_cast<ActivationType>(index), {}, {}}});
    }
  }
  aliases.push_back({"relu6", {ActivationType::brelu, {6}, {}}});
  aliases.push_back({"relu1", {ActivationType::lu_brelu, {1}, {-1}}});
  aliases.push_back({"sigmoid", {ActivationType::logistic, {}, {}}});
  aliases.push_back({"softplus", {ActivationType::srelu, {}, {}}});
  aliases.push_back({"none", {ActivationType::identity, {}, {}}});
  return aliases;
}

void read_constant(const JsonNode& object, const char* key, Constant use, std::string_view name,
                   std::vector<float>& values) {
  const std::optional<JsonNode> node = object.find(key);
  if (!node) return;
  std::vector<float> stated;
  for (const JsonNode& value : node->one_or_many()) stated.push_back(value.single());
  // Exporters write 0 for the constants that an activation does not have.
  if (use == Constant::unused && stated != std::vector<float>{0})
    node->fail(fmt::format("{} has no constant {}", name, key));
  if (!values.empty() && values != stated)
    node->fail(
        fmt::format("{} means {} = {}; use the general activation for another value", name, key, values[0]));
  if (use != Constant::unused) values = stated;
}

Shape read_numbers(const JsonNode& node, std::size_t count, std::int64_t least, std::string_view form) {
  if (node.is_number()) return Shape(count, node.whole(least, kLargestCount));
  if (!node.is_array() || node.elements().size() != count) node.fail(fmt::format("expected {}", form));
  Shape values;
  for (const JsonNode& element : node.elements()) values.push_back(element.whole(least, kLargestCount));
  return values;
}

}  // namespace

void require_few_cases(const JsonNode& node, double count) {
  if (count > kMostCases)
    node.fail(fmt::format("the lists expand to {:.0f} cases, each with its variants; the limit is {} cases",
                          count, kMostCases));
}

DType read_dtype(const JsonNode& node) {
  Names names;
  for (const DTypeTraits& type : kDTypes) names.emplace_back(type.name);
  return static_cast<DType>(node.one_of(names, "data type"));
}

JsonNode::Members tensor_members(const JsonNode& node, const Operator& op,
                                 std::initializer_list<Role> roles) {
  Names names;
  for (const TensorName& tensor : op.info().tensors) {
    if (std::ranges::find(roles, tensor.role) != roles.end()) names.push_back(tensor.name);
  }
  node.allow_keys(names);
  JsonNode::Members members;
  for (const std::string& name : names) {
    if (const std::optional<JsonNode> member = node.find(name)) members.emplace_back(name, *member);
  }
  return members;
}

Quantization read_quantization(const JsonNode& entry) {
  entry.allow_keys({"scale", "scales", "zero_point"});
  const bool many = entry.find("scales").has_value();
  if (many && entry.find("scale")) entry.fail("give scale or scales, not both");
  Quantization quantization{{}, 0};
  for (const JsonNode& scale : many ? entry.at("scales").one_or_many() : std::vector{entry.at("scale")}) {
    if (!(scale.single() >= 0x1p-60F && scale.single() <= 0x1p60F))
      scale.fail("a scale must be positive, between 2^-60 and 2^60");
    quantization.scales.push_back(scale.single());
  }
  if (const std::optional<JsonNode> zero = entry.find("zero_point")) {
    quantization.zero_point = static_cast<std::int32_t>(zero->whole(-128, 255, "a zero point"));
  }
  return quantization;
}

Range read_range(const JsonNode& node) {
  if (!node.is_array() || node.elements().size() != 2) node.fail("expected [LO, HI]");
  const Range range{node.elements()[0].number(), node.elements()[1].number()};
  if (range.low > range.high)
    node.fail(fmt::format("the low end, {}, is above the high end, {}", range.low, range.high));
  return range;
}

std::int64_t read_extent(const JsonNode& node) { return node.whole(1, kLargestExtent, "an extent"); }

Shape read_shape(const JsonNode& node, std::optional<Layout> layout) {
  if (node.is_object()) {
    if (!layout) node.fail("this operator has no layout, so its shape is an array, such as [1, 56, 56, 24]");
    node.allow_keys({"n", "h", "w", "c"});
    return Image{node.find("n") ? read_extent(node.at("n")) : 1, read_extent(node.at("h")),
                 read_extent(node.at("w")), read_extent(node.at("c")), *layout}
        .shape();
  }
  if (!node.is_array()) node.fail_type("an array of extents");
  Shape shape;
  for (const JsonNode& element : node.one_or_many()) shape.push_back(read_extent(element));
  return shape;
}

FieldValue read_field(const JsonNode& node, const Field& field) {
  switch (field.kind) {
    case FieldKind::flag:
      return node.flag();
    case FieldKind::count:
      return node.whole(1, kLargestCount, field.name);
    case FieldKind::real:
      if (node.single() < 0) node.fail(field.name + " cannot be negative");
      return node.number();
    case FieldKind::number:
      // Kernels take it as a float.
      if (std::abs(node.single()) < 0x1p53F && node.number() == std::floor(node.number()))
        return static_cast<std::int64_t>(node.number());
      return node.number();
    case FieldKind::pair:
      return read_numbers(node, 2, 1, "[height, width]");
    case FieldKind::shape:
      return read_shape(node);
    case FieldKind::padding: {
      if (node.is_string())
        return std::string(node.one_of({"same", "valid"}, "padding") == 0 ? "same" : "valid");
      Shape pads = read_numbers(node, 4, 0, R"("same", "valid" or [top, bottom, left, right])");
      if (std::ranges::max(pads) == 0) return std::string("valid");
      return pads;
    }
    default: {
      Names choices;
      for (const FieldValue& value : field.values) choices.push_back(std::get<std::string>(value));
      return choices[node.one_of(choices, field.name)];
    }
  }
}

bool takes_array(const Field& field) {
  return field.kind == FieldKind::pair || field.kind == FieldKind::shape || field.kind == FieldKind::padding;
}

std::vector<JsonNode> listed_values(const JsonNode& node, bool value_is_array) {
  std::vector<JsonNode> values = node.one_or_many();
  if (value_is_array && std::ranges::any_of(values, &JsonNode::is_number)) return {node};
  return values;
}

bool ActivationPattern::matches(const Activation& activation) const {
  const auto allows = [](const std::vector<float>& values, float value) {
    return values.empty() || std::ranges::find(values, value) != values.end();
  };
  return type == activation.type && allows(a, activation.a) && allows(b, activation.b);
}

const Names& activation_names() {
  static const Names names = [] {
    Names all;
    for (const Alias& alias : activation_aliases()) all.push_back(alias.name);
    return all;
  }();
  return names;
}

ActivationPattern read_activation_pattern(const JsonNode& node) {
  static const std::vector<Alias> aliases = activation_aliases();
  if (!node.is_object() && !node.is_string())
    node.fail_type("an activation's name, or an object with type, a and b");
  if (node.is_object()) node.allow_keys({"type", "a", "b"});
  const Alias& alias =
      aliases[(node.is_object() ? node.at("type") : node).one_of(activation_names(), "activation")];
  ActivationPattern pattern = alias.meaning;
  if (node.is_object()) {
    read_constant(node, "a", traits(pattern.type).a, alias.name, pattern.a);
    read_constant(node, "b", traits(pattern.type).b, alias.name, pattern.b);
  }
  return pattern;
}

std::vector<Activation> read_activations(const JsonNode& node) {
  ActivationPattern pattern = read_activation_pattern(node);
  const ActivationTraits& info = traits(pattern.type);
  const auto complete = [&](std::vector<float>& values, Constant use, char key, float usual) {
    if (!values.empty()) return;
    if (use == Constant::required) {
      node.fail(fmt::format(R"({0} is {1}, and needs {2} stated: {{"type": "{0}", "{2}": ...}})", info.name,
                            info.formula, key));
    }
    values = {use == Constant::unused ? 0.0F : usual};
  };
  complete(pattern.a, info.a, 'a', info.default_a);
  complete(pattern.b, info.b, 'b', info.default_b);
  require_few_cases(node, static_cast<double>(pattern.a.size()) * static_cast<double>(pattern.b.size()));
  std::vector<Activation> all;
  for (const float a : pattern.a) {
    for (const float b : pattern.b) all.push_back({pattern.type, a, b});
  }
  return all;
}

}  // namespace fuselab
