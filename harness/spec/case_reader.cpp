#include "harness/spec/case_reader.h"

#include <fmt/format.h>

#include "harness/spec/npy.h"
#include "reference/common/geometry.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// One key's values, each as the change that it makes to a case.
using Choices = std::vector<std::function<void(Case&)>>;

void read_quantizations(const JsonNode& node, Case& c) {
  for (const auto& [name, entry] : tensor_members(node, *c.op)) {
    c.quantization[name] = read_quantization(entry);
    c.per_channel |= name == "weights" && entry.find("scales");
  }
}

void read_strided(const JsonNode& node, Case& c) {
  if (!node.is_object()) {
    c.strided = node.flag();
    return;
  }
  for (const auto& [name, entry] : tensor_members(node, *c.op, {Role::input, Role::output})) {
    entry.allow_keys({"offset", "gap"});
    const auto elements = [&stated = entry](const char* key) {
      return stated.find(key) ? stated.at(key).whole(0, 1 << 16, key) : 0;
    };
    c.spacing[name] = {elements("offset"), elements("gap")};
    c.strided = true;
  }
}

void read_tolerance(const JsonNode& node, Case& c) {
  node.allow_keys({"abs", "rel"});
  const auto amount = [&](const char* key) {
    const std::optional<JsonNode> value = node.find(key);
    if (value && value->single() < 0) value->fail("a tolerance cannot be negative");
    return value ? value->number() : 0;
  };
  c.tolerance = {amount("abs"), amount("rel")};
}

void read_input_paths(const JsonNode& node, Case& c) {
  for (const auto& [name, file] : tensor_members(node, *c.op, {Role::input, Role::coefficients}))
    c.inputs[name].path = file.path();
}

// Reads each file now, so that a bad one stops the run before it starts.
void verify_inputs(const JsonNode& entry, Case& c) {
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  for (auto& [name, file] : c.inputs) {
    const TensorSpec& spec = specs[c.op->tensor_index(name)];
    try {
      if (!spec.present()) throw InputError("this case has no such tensor");
      file.content_hash = hash_text(as_text(load_npy(file.path, spec.shape, spec.dtype).bytes));
      file.path = std::filesystem::absolute(file.path).lexically_normal();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}.{}: {}", entry.at("inputs").place(), name, error.what()));
    }
  }
}

Names keys_of(const Operator& op) {
  Names keys = common_case_keys();
  if (op.info().is_formula()) std::erase(keys, "shape");
  keys.insert(keys.end(), op.info().axes.begin(), op.info().axes.end());
  for (const Field& field : op.info().fields) keys.push_back(field.name);
  if (op.info().has_quantized_weights) keys.emplace_back("per_channel");
  return keys;
}

std::vector<const Operator*> operators_of(const JsonNode& entry, const Operators& own) {
  // A misspelt "op" deserves its suggestion too.
  if (!entry.find("op")) {
    Names any;
    for (const Operators& operators : {own, builtin_operators()}) {
      for (const Operator* op : operators) std::ranges::copy(keys_of(*op), std::back_inserter(any));
    }
    entry.allow_keys(any);
  }
  std::vector<const Operator*> operators;
  Names keys;
  for (const JsonNode& name : entry.at("op").one_or_many()) {
    operators.push_back(&read_operator(name, own));
    std::ranges::copy_if(keys_of(*operators.back()), std::back_inserter(keys),
                         [&](const std::string& key) { return !contains(keys, key); });
  }
  entry.allow_keys(keys);
  return operators;
}

// In the order in which they apply: the shape needs the layout.
std::vector<Choices> choices_of(const JsonNode& entry, const Operator& op) {
  std::vector<Choices> all;
  const auto add = [&](std::string_view key, bool value_is_array,
                       const std::function<void(const JsonNode&, Case&)>& read) {
    const std::optional<JsonNode> node = entry.find(key);
    if (!node) return;
    Choices& choices = all.emplace_back();
    for (const JsonNode& value : listed_values(*node, value_is_array))
      choices.emplace_back([=](Case& c) { read(value, c); });
  };
  for (const Field& field : op.info().fields) {
    if (!field.default_value) entry.at(field.name);
    add(field.name, takes_array(field),
        [&field](const JsonNode& value, Case& c) { c.fields[field.name] = read_field(value, field); });
  }
  add("dtype", false, [](const JsonNode& value, Case& c) { c.dtype = read_dtype(value); });
  add("dtypes", false, [](const JsonNode& value, Case& c) {
    for (const auto& [name, type] : tensor_members(value, *c.op)) c.dtypes[name] = read_dtype(type);
  });
  for (const std::string& axis : op.info().axes) {
    entry.at(axis);
    add(axis, false, [](const JsonNode& value, Case& c) { c.shape.push_back(read_extent(value)); });
  }
  const bool has_layout = op.find_field("layout") != nullptr;
  const bool many_layouts = has_layout && entry.elements_of("layout").size() > 1;
  const auto read_own_shape = [=](const JsonNode& value, Case& c) {
    if (many_layouts && value.is_array())
      value.fail(R"(a case that lists both layouts needs the form {"n": 1, "h": 56, "w": 56, "c": 24})");
    c.shape = read_shape(value, has_layout ? std::optional(layout_of(c)) : std::nullopt);
  };
  if (!op.info().is_formula()) {
    entry.at("shape");
    add("shape", true, read_own_shape);
  }
  if (const std::optional<JsonNode> node = entry.find("activation")) {
    Choices& choices = all.emplace_back();
    for (const JsonNode& value : node->one_or_many()) {
      for (const Activation& activation : read_activations(value))
        choices.emplace_back([=](Case& c) { c.activation = activation; });
      require_few_cases(*node, static_cast<double>(choices.size()));
    }
  }
  add("in_place", false, [](const JsonNode& value, Case& c) { c.in_place = value.flag(); });
  add("strided", false, read_strided);
  if (op.info().has_quantized_weights)
    add("per_channel", false, [](const JsonNode& value, Case& c) { c.per_channel = value.flag(); });
  add("quantization", false, read_quantizations);
  add("range", true, [](const JsonNode& value, Case& c) { c.range = read_range(value); });
  add("tolerance", false, read_tolerance);
  add("inputs", false, read_input_paths);
  return all;
}

double product_size(const std::vector<Choices>& all) {
  double count = 1;
  for (const Choices& choices : all) count *= static_cast<double>(choices.size());
  return count;
}

}  // namespace

const Names& common_case_keys() {
  static const Names keys{"op",       "shape",   "dtype",        "dtypes", "activation", "parameters",
                          "in_place", "strided", "quantization", "inputs", "range",      "tolerance"};
  return keys;
}

double count_cases(const JsonNode& entry, const Operators& own) {
  double count = 0;
  for (const Operator* op : operators_of(entry, own)) count += product_size(choices_of(entry, *op));
  return count;
}

std::vector<Case> read_cases(const JsonNode& entry, const Operators& own) {
  require_few_cases(entry, count_cases(entry, own));
  std::vector<Case> cases;
  for (const Operator* op : operators_of(entry, own)) {
    const std::vector<Choices> all = choices_of(entry, *op);
    Shape sizes;
    for (const Choices& choices : all) sizes.push_back(std::ssize(choices));
    for (std::int64_t point = 0; point < element_count(sizes); ++point) {
      Case c = default_case(*op);
      const Shape picked = coordinates_of(point, sizes);
      for (std::size_t key = 0; key < all.size(); ++key) all[key][picked[key]](c);
      try {
        op->canonicalize(c);
      } catch (const CaseError& error) {
        throw InputError(fmt::format("{}.{}: {}", entry.place(), error.field(), error.what()));
      }
      verify_inputs(entry, c);
      cases.push_back(std::move(c));
    }
  }
  return cases;
}

}  // namespace fuselab
