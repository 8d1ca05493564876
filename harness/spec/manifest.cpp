#include "harness/spec/manifest.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <tuple>

#include "harness/spec/build_reader.h"
#include "harness/spec/call_reader.h"
#include "harness/spec/cpu_target.h"
#include "harness/spec/extends.h"
#include "harness/spec/layouts.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

void read_supports(const JsonNode& node, Manifest& manifest) {
  Supports& supports = manifest.supports;
  const auto each = [&](std::string_view key, bool value_is_array) {
    const std::optional<JsonNode> values = node.find(key);
    return values ? listed_values(*values, value_is_array) : std::vector<JsonNode>{};
  };
  Names keys{"dtype", "dtypes", "activation", "shape"};
  for (auto& [form, values] : supports.forms) {
    keys.push_back(form);
    const std::optional<JsonNode> stated = node.find(form);
    if (!stated) continue;
    // A plain true adds the form; a list gives exactly what the kernel handles.
    if (stated->is_array()) values.clear();
    for (const JsonNode& value : stated->one_or_many()) values.push_back(value.flag());
  }
  for (const Field& field : manifest.op->info().fields) {
    keys.push_back(field.name);
    const std::optional<JsonNode> stated = node.find(field.name);
    if (field.opt_in && stated) {
      // As with the forms, a plain true adds to the default.
      if (stated->is_bool() && !stated->flag()) continue;
      supports.fields.erase(field.name);
      if (stated->is_bool()) continue;
    }
    for (const JsonNode& value : each(field.name, takes_array(field)))
      supports.fields[field.name].push_back(read_field(value, field));
  }
  const Names& axes = manifest.op->info().axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    keys.push_back(axes[axis]);
    Names alternatives;
    for (const JsonNode& value : each(axes[axis], false))
      alternatives.push_back(
          fmt::format("{} == {}", axes[axis], supports.axes[axis].emplace_back(read_extent(value))));
    if (!alternatives.empty())
      manifest.requirements.emplace_back(join(alternatives, " || "), node.at(axes[axis]).place(),
                                         Scope(*manifest.op));
  }
  node.allow_keys(keys);
  for (const JsonNode& value : each("dtype", false)) supports.dtypes.push_back(read_dtype(value));
  if (const std::optional<JsonNode> stated = node.find("dtypes")) {
    for (const auto& [name, types] : tensor_members(*stated, *manifest.op)) {
      for (const JsonNode& type : types.one_or_many())
        supports.tensor_dtypes[manifest.op->tensor_index(name)].push_back(read_dtype(type));
    }
  }
  for (const JsonNode& value : each("activation", false))
    supports.activations.push_back(read_activation_pattern(value));
  for (const JsonNode& value : each("shape", true)) supports.shapes.push_back(read_shape(value));
}

void read_parameters(const JsonNode& root, Manifest& manifest, Scope& scope) {
  for (const auto& [name, values] : root.members_of("parameters")) {
    if (!is_identifier(name)) values.fail("a parameter's name has only letters, digits and underscores");
    if (!scope.add_parameter(name, manifest.parameters.size()))
      values.fail(fmt::format("'{}' already means something in expressions", name));
    manifest.parameters.push_back({to_lower(name), read_parameter_values(values)});
  }
  for (const Parameter& parameter : manifest.parameters) {
    for (const double value : parameter.values) {
      if (const std::optional<std::string> name = value_name(value)) scope.add_name(*name);
    }
  }
}

void read_lets(const JsonNode& root, Scope& scope) {
  const JsonNode::Members lets = root.members_of("let");
  for (const auto& [name, definition] : lets) {
    if (!is_identifier(name)) definition.fail("a name has only letters, digits and underscores");
    if (!scope.add_let(name, definition))
      definition.fail(fmt::format("'{}' already means something in expressions", name));
  }
  // Each is parsed where it is used. This finds the faults of those that are not.
  const Scope widest = with_coordinates(scope.with_thread_share());
  for (const auto& [name, definition] : lets) Expression(name, definition.place(), widest);
}

Define read_define(const std::string& name, const JsonNode& node, const Scope& scope) {
  if (!is_identifier(name)) node.fail("a macro's name has only letters, digits and underscores");
  if (!node.is_object()) return {.name = name, .value = Expression(node, scope)};
  node.allow_keys({"value", "text", "if"});
  Define define{.name = name, .value = std::string()};
  if (const std::optional<JsonNode> condition = node.find("if")) define.condition = {*condition, scope};
  if (const std::optional<JsonNode> text = node.find("text")) {
    if (node.find("value")) node.fail("give value or text, not both");
    if (text->text().find('\n') != std::string::npos) text->fail("a macro's text is one line");
    define.value = text->text();
  } else {
    define.value = node.find("value") ? Expression(node.at("value"), scope) : Expression(1);
  }
  return define;
}

void read_defines(const JsonNode& root, Manifest& manifest, const Scope& scope) {
  for (const auto& [name, node] : root.members_of("defines")) {
    for (const JsonNode& alternative : node.one_or_many())
      manifest.defines.push_back(read_define(name, alternative, scope));
  }
}

void read_padding(const JsonNode& node, Manifest& manifest, const Scope& scope) {
  Names names;
  for (const TensorName& tensor : manifest.op->info().tensors) names.push_back(tensor.name);
  node.allow_keys(names);
  for (std::size_t tensor = 0; tensor < names.size(); ++tensor) {
    const std::optional<JsonNode> entry = node.find(names[tensor]);
    if (!entry) continue;
    entry->allow_keys({"row_multiple", "border", "read_after_bytes", "fill"});
    Padding& padding = manifest.padding[tensor];
    if (const auto multiple = entry->find("row_multiple")) padding.row_multiple = {*multiple, scope};
    if (const auto after = entry->find("read_after_bytes")) padding.read_after_bytes = {*after, scope};
    if (const auto fill = entry->find("fill")) padding.fill.emplace(*fill, scope);
    for (const JsonNode& border : entry->elements_of("border")) padding.border.emplace_back(border, scope);
    if (padding.border.size() > kMaxRank)
      entry->at("border").fail("a border has one entry for each dimension, fastest first, and at most 6");
  }
}

std::string read_feature(const JsonNode& node, Backend backend) {
  const CpuTarget* target = cpu_target(backend);
  if (target == nullptr) return to_lower(node.text());
  Names names;
  for (const CpuFeature& feature : target->features) names.emplace_back(feature.name);
  return names[node.one_of(names, "CPU feature")];
}

// A default is chosen before a variant, a quantization or a vector length is.
Expression read_default_expression(const JsonNode& node, const Scope& scope) {
  Expression expression(node, scope);
  if (expression.mentions([](const Symbol& symbol) {
        return symbol.kind == Symbol::Kind::parameter || symbol.kind == Symbol::Kind::vector_bytes ||
               symbol.depends_on_quantization();
      }))
    node.fail("a default can depend on the case, but not on a parameter, the quantization or vl");
  return expression;
}

void read_defaults(const JsonNode& root, Manifest& manifest, const Scope& scope) {
  if (const std::optional<JsonNode> condition = root.find("default_if"))
    manifest.default_if = read_default_expression(*condition, scope);
  Names names;
  for (const Parameter& parameter : manifest.parameters) names.push_back(parameter.name);
  for (const auto& [feature, stated] : root.members_of("defaults")) {
    DeviceDefault& one = manifest.defaults.emplace_back(DeviceDefault{to_lower(feature), {}});
    for (const auto& [name, node] : stated.members()) {
      const auto found = std::ranges::find(names, to_lower(name));
      if (found == names.end()) node.fail(unknown_name("parameter", name, names));
      if (node.is_array()) node.fail("a default is one value");
      one.values.emplace(found - names.begin(), read_default_expression(node, scope));
    }
  }
}

void read_cpu(const JsonNode& root, Manifest& manifest) {
  const std::optional<JsonNode> stated = root.find("arch");
  if (manifest.backend == Backend::opencl) {
    if (stated) stated->fail("the opencl back end has no 'arch'");
    return;
  }
  Names names;
  for (const CpuTarget& target : kCpuTargets) names.emplace_back(target.arch);
  for (const JsonNode& name : stated ? stated->one_or_many() : std::vector<JsonNode>{}) {
    const CpuTarget* target = manifest.targets.emplace_back(&kCpuTargets[name.one_of(names, "architecture")]);
    if (target->features.empty() && !manifest.features.empty())
      name.fail(fmt::format("{} has no feature {}", target->name, manifest.features.front()));
  }
  if (manifest.targets.empty()) manifest.targets = {&kAArch64};
  for (const std::string& name : manifest.features)
    manifest.vector_mode = std::max(manifest.vector_mode, kAArch64.feature(name).vector_mode);
}

Backend read_backend(const JsonNode& root) {
  const Names common{"version",    "name",      "op",       "backend",       "source",     "supports",
                     "parameters", "requires",  "features", "tiles",         "defines",    "options",
                     "includes",   "buffers",   "prepare",  "padding",       "arithmetic", "accuracy",
                     "accumulate", "range",     "nan",      "deterministic", "made_for",   "extends",
                     "sources",    "link",      "steps",    "layouts",       "let",        "defaults",
                     "arch",       "default_if"};
  Names keys = common;
  for (const Backend backend : {Backend::opencl, Backend::neon})
    std::ranges::copy(call_keys(backend), std::back_inserter(keys));
  root.allow_keys(keys);
  const auto backend = static_cast<Backend>(root.at("backend").one_of({"opencl", "neon"}, "back end"));
  for (const std::string& key : keys) {
    if (contains(common, key) || contains(call_keys(backend), key) || !root.find(key)) continue;
    root.at(key).fail(fmt::format("the {} back end has no '{}'", name_of(backend), key));
  }
  return backend;
}

// Relaxed accuracy is never a default's to choose. A CPU's feature is a faster instruction, but an OpenCL
// extension may be emulated, so it does not count.
auto specificity(const Manifest& kernel) {
  return std::tuple(!kernel.allowances.relaxed, kernel.supports.fields.size(),
                    kernel.backend == Backend::opencl ? 0 : kernel.features.size());
}

}  // namespace

std::vector<double> read_parameter_values(const JsonNode& node) {
  std::vector<double> values;
  std::set<double> seen;
  for (const JsonNode& element : node.one_or_many()) {
    if (element.is_string() && !is_identifier(element.text())) element.fail_type("a number or a name");
    const double value = element.is_string() ? name_value(element.text())
                         : element.is_bool() ? static_cast<double>(element.flag())
                                             : element.number();
    if (seen.insert(value).second) values.push_back(value);
  }
  return values;
}

Manifest read_manifest(const JsonNode& file, const Operators& own) {
  const auto [root, bases] = resolve_extends(file);
  Manifest manifest;
  manifest.path = file.file();
  manifest.bases = bases;
  manifest.backend = read_backend(root);
  manifest.name = root.at("name").text();
  if (manifest.name.empty()) root.at("name").fail("a kernel needs a name");
  manifest.op = &read_operator(root.at("op"), own);
  for (const char* form : {"broadcast", "strided", "in_place", "per_channel"})
    manifest.supports.forms[form] = {false};
  for (const Field& field : manifest.op->info().fields) {
    if (field.opt_in) manifest.supports.fields[field.name] = {field.default_value.value()};
  }
  if (const std::optional<JsonNode> supports = root.find("supports")) read_supports(*supports, manifest);

  Scope scope(*manifest.op);
  read_parameters(root, manifest, scope);
  if (manifest.backend != Backend::opencl) scope.add_vector_length();
  read_lets(root, scope);
  read_defaults(root, manifest, scope);
  for (const JsonNode& requirement : root.elements_of("requires"))
    manifest.requirements.emplace_back(requirement, scope);
  for (const JsonNode& tile : root.elements_of("tiles")) manifest.tiles.emplace_back(tile, scope);
  for (const JsonNode& feature : root.elements_of("features"))
    manifest.features.push_back(read_feature(feature, manifest.backend));
  read_cpu(root, manifest);
  if (const std::optional<JsonNode> type = root.find("made_for")) {
    const Names types{"cpu", "gpu", "local_memory", "no_local_memory"};
    manifest.made_for = types[type->one_of(types, "type of device")];
  }
  for (const auto& [name, size] : root.members_of("buffers")) {
    const int tensor = manifest.op->tensor_index(to_lower(name));
    if (tensor >= 0 && !manifest.op->info().tensors[tensor].opt_in)
      size.fail("the operator has a tensor of this name");
    manifest.buffers.emplace_back(to_lower(name), Expression(size, scope));
  }
  read_calls(root, manifest, scope);
  manifest.allowances = read_allowances(root, *manifest.op);
  if (const std::optional<JsonNode> nan = root.find("nan"))
    manifest.propagates_nan = nan->one_of({"unspecified", "propagate"}, "nan") == 1;
  if (const std::optional<JsonNode> promise = root.find("deterministic"))
    manifest.deterministic = promise->flag();
  if (const std::optional<JsonNode> padding = root.find("padding")) read_padding(*padding, manifest, scope);
  read_layouts(root, manifest, scope);
  read_defines(root, manifest, scope);
  read_build(root, manifest);
  if (manifest.op->info().is_formula()) manifest.hash = hash_text(manifest.hash + manifest.op->info().hash);
  return manifest;
}

Path builtin_kernels_folder() { return fs::weakly_canonical(program_folder() / "kernels"); }

bool is_builtin(const Manifest& kernel) {
  static const Path folder = builtin_kernels_folder();
  return kernel.path.parent_path().parent_path() == folder;
}

std::vector<std::shared_ptr<const Manifest>> load_builtin_manifests(const Operator& op) {
  if (!is_builtin(op)) return {};
  std::set<Path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(builtin_kernels_folder() / op.info().name, ignored)) {
    if (entry.path().extension() == ".json") files.insert(entry.path());
  }
  std::vector<std::shared_ptr<const Manifest>> manifests;
  manifests.reserve(files.size());
  for (const Path& file : files)
    manifests.push_back(std::make_shared<const Manifest>(read_manifest(JsonNode::load(file))));
  std::ranges::stable_sort(manifests, std::greater{},
                           [](const auto& kernel) { return specificity(*kernel); });
  return manifests;
}

}  // namespace fuselab
