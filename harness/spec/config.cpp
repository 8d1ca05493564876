#include "harness/spec/config.h"

#include <fmt/format.h>

#include "harness/spec/case_reader.h"

namespace fuselab {
namespace {

std::vector<Parameter> read_overrides(const JsonNode& node, const ConfigEntry& entry,
                                      const Kernels& kernels) {
  Names known;
  for (const auto& kernel : kernels) {
    if (std::ranges::find(entry.cases, kernel->op, &Case::op) == entry.cases.end()) continue;
    for (const Parameter& parameter : kernel->parameters) {
      if (!contains(known, parameter.name)) known.push_back(parameter.name);
    }
  }
  std::vector<Parameter> overrides;
  for (const auto& [name, values] : node.members()) {
    if (!contains(known, to_lower(name)))
      values.fail("no kernel of this operator has that parameter: " + unknown_name("parameter", name, known));
    overrides.push_back({to_lower(name), read_parameter_values(values)});
    if (overrides.back().name != "vec_size") continue;
    for (const JsonNode& value : values.one_or_many()) value.whole(1, 1 << 16, "vec_size");
  }
  return overrides;
}

}  // namespace

void ConfigReader::require_own_name(const std::shared_ptr<const Manifest>& kernel) {
  const auto& other = by_name_.try_emplace({kernel->op, kernel->backend, kernel->name}, kernel).first->second;
  if (other == kernel) return;
  throw InputError(
      fmt::format("{}: $.name: '{}' is also the name in {}, and results could not tell them apart",
                  kernel->path.string(), kernel->name, other->path.string()));
}

void ConfigReader::require_own_name(const JsonNode& place, const Operator& op) {
  const Operator& other = *operators_.try_emplace(op.info().name, &op).first->second;
  if (&other == &op) return;
  const auto origin = [](const Operator& one) {
    return is_builtin(one) ? "the built-in one" : one.info().file;
  };
  place.fail(fmt::format("two operators are called {}, and results could not tell them apart: {} and {}",
                         op.info().name, origin(other), origin(op)));
}

std::shared_ptr<const Manifest> ConfigReader::named_kernel(const JsonNode& name, const Operators& own) {
  std::error_code error;
  const Path path = std::filesystem::canonical(name.path(), error);
  if (error) name.fail(fmt::format("cannot read {}: {}", name.path().string(), error.message()));
  std::shared_ptr<const Manifest>& kernel = by_path_[path];
  if (!kernel) kernel = std::make_shared<const Manifest>(read_manifest(JsonNode::load(name.path()), own));
  return kernel;
}

void ConfigReader::add_kernels(const JsonNode& root, const Operators& own, Config& config) {
  const auto add = [&](const std::shared_ptr<const Manifest>& kernel) {
    require_own_name(kernel);
    if (std::ranges::find(config.kernels, kernel) == config.kernels.end()) config.kernels.push_back(kernel);
  };
  const std::optional<JsonNode> names = root.find("kernels");
  bool with_builtin = !names;
  for (const JsonNode& name : names ? names->one_or_many() : std::vector<JsonNode>{}) {
    if (to_lower(name.text()) == "builtin") {
      with_builtin = true;
    } else {
      add(config.named_kernels.emplace_back(named_kernel(name, own)));
    }
  }
  if (!with_builtin) return;
  std::vector<const Operator*> operators;
  for (const ConfigEntry& entry : config.entries) {
    for (const Case& c : entry.cases) {
      if (std::ranges::find(operators, c.op) == operators.end()) operators.push_back(c.op);
    }
  }
  for (const Operator* op : operators) {
    if (!builtin_.contains(op)) builtin_[op] = load_builtin_manifests(*op);
    for (const auto& kernel : builtin_[op]) add(by_path_.try_emplace(kernel->path, kernel).first->second);
  }
}

Config ConfigReader::read(const JsonNode& root) {
  root.require_version(1);
  if (!root.find("cases") && (root.find("backend") || root.find("extends")))
    root.fail(R"(this is a kernel's manifest; name it under "kernels" in a config)");
  if (!root.find("cases") && root.find("formula"))
    root.fail(R"(this is an operator's file; name it under "operators" in a config)");
  root.allow_keys({"version", "name", "operators", "kernels", "cases"});
  Config config{
      root.file(), root.find("name") ? root.at("name").text() : root.file().stem().string(), {}, {}, {}};

  Operators own;
  for (const JsonNode& file :
       root.find("operators") ? root.at("operators").one_or_many() : std::vector<JsonNode>{}) {
    if (std::error_code error; !std::filesystem::exists(std::filesystem::status(file.path(), error)))
      file.fail(fmt::format("cannot read {}: {}", file.path().string(), error.message()));
    require_own_name(file, *own.emplace_back(&load_operator(file.path())));
  }
  const std::vector<JsonNode> entries = root.at("cases").one_or_many();
  double count = 0;
  for (const JsonNode& entry : entries) count += count_cases(entry, own);
  require_few_cases(root.at("cases"), count);
  for (const JsonNode& entry : entries) {
    config.entries.push_back({entry.place(), read_cases(entry, own), {}});
    for (const Case& c : config.entries.back().cases) require_own_name(entry, *c.op);
  }

  add_kernels(root, own, config);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    ConfigEntry& entry = config.entries[index];
    for (const JsonNode& set : entries[index].elements_of("parameters"))
      entry.parameters.push_back(read_overrides(set, entry, config.kernels));
    if (entry.parameters.empty()) entry.parameters.emplace_back();
  }
  return config;
}

}  // namespace fuselab
