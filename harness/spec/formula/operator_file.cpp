#include "harness/spec/formula/operator_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/spec/case_fields.h"
#include "harness/spec/case_reader.h"
#include "harness/spec/formula/statement_parser.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostTensors = 16;
constexpr std::size_t kMostFields = 24;
constexpr std::size_t kMostFieldValues = 32;
constexpr std::size_t kMostLets = 64;

void require_at_most(const JsonNode& node, std::size_t count, std::size_t most, std::string_view what) {
  if (count > most) node.fail(fmt::format("there may be at most {} {}, not {}", most, what, count));
}

void require_identifier(const JsonNode& node, const std::string& name) {
  if (!is_identifier(name))
    node.fail(fmt::format(
        "'{}' is no name: a name has only letters, digits and underscores, and starts with no digit", name));
}

DType read_plain_dtype(const JsonNode& node) {
  const DType type = read_dtype(node);
  if (is_quantized(type))
    node.fail(
        "a formula states its own scales and zero points, so use s8 or u8 with a field or a tensor for each");
  return type;
}

Field read_field_list(const std::string& name, const JsonNode& node) {
  const std::vector<JsonNode> values = node.one_or_many();
  require_at_most(node, values.size(), kMostFieldValues, "values");
  Field field{to_lower(name), values[0].is_bool()     ? FieldKind::flag
                              : values[0].is_string() ? FieldKind::choice
                                                      : FieldKind::number};
  for (const JsonNode& value : values) {
    if (field.kind == FieldKind::choice) require_identifier(value, value.text());
    field.values.push_back(field.kind == FieldKind::choice ? value.text() : read_field(value, field));
  }
  field.default_value = field.values.front();
  return field;
}

class DefinitionReader {
 public:
  explicit DefinitionReader(const JsonNode& root) : root_(root) {}

  Definition read() {
    OperatorInfo& info = definition_.info;
    require_identifier(root_.at("name"), root_.at("name").text());
    info.name = to_lower(root_.at("name").text());
    info.summary = root_.text_or("description");
    for (const JsonNode& type : root_.elements_of("dtypes")) info.dtypes.push_back(read_plain_dtype(type));
    for (std::size_t type = 0; type < kDTypes.size() && root_.elements_of("dtypes").empty(); ++type) {
      if (!kDTypes.at(type).quantized) info.dtypes.push_back(static_cast<DType>(type));
    }
    const Scope scope = read_names();
    for (const JsonNode& requirement : root_.elements_of("requires"))
      definition_.requirements.emplace_back(requirement, scope);
    for (const auto& [name, node] : root_.members_of("inputs")) read_tensor(name, node, Role::input, scope);
    const JsonNode::Members outputs = root_.at("outputs").members();
    if (outputs.empty()) root_.at("outputs").fail("an operator needs an output");
    for (const auto& [name, node] : outputs) read_tensor(name, node, Role::output, scope);
    if (const JsonNode& first = outputs.front().second; first.is_object() && first.find("if"))
      first.at("if").fail("the first output cannot be optional");
    read_statements(root_, scope, variables_, definition_);

    info.takes_activation = uses([](const Operation* operation) { return operation == &kActivation; });
    info.reduces = uses(is_reduction);
    info.can_be_in_place = info.tensors.front().role == Role::input;
    info.defines_tensor_types = true;
    info.file = std::filesystem::weakly_canonical(root_.file());
    info.hash = hash_text(root_.json().dump());
    return std::move(definition_);
  }

 private:
  bool uses(bool (*wanted)(const Operation*)) const {
    bool found = false;
    for (const Statement& statement : definition_.statements)
      for_each_term(statement.value, [&](const Term& term) { found |= wanted(term.operation); });
    return found;
  }

  void add_variable(const JsonNode& node, const std::string& name) {
    require_identifier(node, name);
    const auto is_same = [&](const std::string& other) { return to_lower(other) == to_lower(name); };
    if (std::ranges::any_of(variables_, is_same))
      node.fail(fmt::format("'{}' is an axis or a field already, in some letter case", name));
    if (std::ranges::any_of(common_case_keys(), is_same) ||
        std::ranges::any_of(
            Names{"inf", "true", "false", "begin", "end", "broadcast", "per_channel", "description"},
            is_same))
      node.fail(fmt::format("'{}' already means something in cases or in expressions", name));
    variables_.push_back(name);
  }

  Scope read_names() {
    OperatorInfo& info = definition_.info;
    for (const JsonNode& axis : root_.at("axes").one_or_many()) {
      require_at_most(root_.at("axes"), info.axes.size() + 1, kMostAxes, "axes");
      add_variable(axis, axis.text());
      info.axes.push_back(to_lower(axis.text()));
    }
    for (const auto& [name, node] : root_.members_of("fields")) {
      require_at_most(node, info.fields.size() + 1, kMostFields, "fields");
      add_variable(node, name);
      info.fields.push_back(read_field_list(name, node));
    }
    Scope scope(variables_);
    for (const auto& [name, value] : {std::pair("inf", kInfinity), {"true", 1}, {"false", 0}})
      scope.add_constant(name, value);
    for (const auto& [name, node] : root_.members_of("let")) {
      require_at_most(node, info.symbols.size() + 1, kMostLets, "names");
      add_variable(node, name);
      scope.add_let(name, node);
      info.symbols.push_back(to_lower(name));
    }
    for (const auto& [name, node] : root_.members_of("fields")) {
      for (const JsonNode& value : node.one_or_many()) {
        if (!value.is_string()) continue;
        scope.add_name(value.text());
        if (scope.find_let(value.text()) != nullptr ||
            scope.find(value.text()).value().value != name_number(value.text()))
          value.fail(fmt::format("'{}' already means something in expressions", value.text()));
      }
    }
    for (const auto& [name, node] : root_.members_of("let"))
      definition_.lets.emplace_back(name, node.place(), scope);
    info.symbols.insert(info.symbols.begin(), info.axes.begin(), info.axes.end());
    return scope;
  }

  void read_tensor(const std::string& name, const JsonNode& node, Role role, const Scope& scope) {
    require_identifier(node, name);
    require_at_most(node, definition_.tensors.size() + 1, kMostTensors, "tensors");
    if (std::ranges::count(definition_.tensors, to_lower(name), &TensorDefinition::name) > 0)
      node.fail(fmt::format("there is a tensor '{}' already, in some letter case", name));
    TensorDefinition& tensor = definition_.tensors.emplace_back(TensorDefinition{to_lower(name)});
    if (node.is_object()) {
      node.allow_keys(role == Role::input ? Names{"shape", "dtype", "if", "range", "constant"}
                                          : Names{"shape", "dtype", "if"});
      if (const std::optional<JsonNode> type = node.find("dtype")) tensor.dtype = read_plain_dtype(*type);
      if (const std::optional<JsonNode> condition = node.find("if")) tensor.condition = {*condition, scope};
      for (const JsonNode& end : node.elements_of("range")) tensor.range.emplace_back(end, scope);
      if (node.find("range") && tensor.range.size() != 2) node.at("range").fail("expected [LO, HI]");
      if (node.flag_or("constant", false)) role = Role::coefficients;
    }
    const JsonNode shape = node.is_object() ? node.at("shape") : node;
    const std::vector<JsonNode> extents = shape.is_array() ? shape.elements() : std::vector{shape};
    require_at_most(shape, extents.size(), kMaxRank, "extents");
    for (const JsonNode& extent : extents) tensor.shape.emplace_back(extent, scope);
    definition_.info.tensors.push_back({tensor.name, role});
  }

  const JsonNode& root_;
  Definition definition_;
  // The axes, the fields and the names of `let`, as they are spelt.
  Names variables_;
};

}  // namespace

Definition read_definition(const JsonNode& root) {
  root.require_version(1);
  if (root.find("cases") || root.find("backend"))
    root.fail(fmt::format("this is {}, not an operator file",
                          root.find("cases") ? "a config" : "a kernel's manifest"));
  root.allow_keys({"version", "name", "axes", "fields", "let", "requires", "dtypes", "inputs", "outputs",
                   "formula", "forms"});
  return DefinitionReader(root).read();
}

}  // namespace fuselab
