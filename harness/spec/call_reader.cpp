#include "harness/spec/call_reader.h"

#include <fmt/format.h>

#include "harness/spec/cpu_target.h"

namespace fuselab {
namespace {

std::size_t read_memory(const JsonNode& node, const Manifest& manifest, bool with_buffers = true) {
  Names names;
  for (const TensorName& tensor : manifest.op->info().tensors) names.push_back(tensor.name);
  for (const auto& buffer : manifest.buffers) {
    if (with_buffers) names.push_back(buffer.first);
  }
  return node.one_of(names, "tensor");
}

ArgumentSpec read_acl_argument(const JsonNode& node, const Manifest& manifest, const Scope& scope) {
  node.allow_keys({"acl", "rank", "step", "offset", "if"});
  ArgumentSpec argument{.memory = read_memory(node.at("acl"), manifest, false)};
  const std::int64_t rank = node.at("rank").whole(1, kMaxRank, "a rank");
  for (const JsonNode& step : node.elements_of("step")) argument.acl_steps.emplace_back(step, scope);
  if (std::ssize(argument.acl_steps) > rank)
    node.at("step").fail(fmt::format("a tensor of rank {0} has {0} steps", rank));
  argument.acl_steps.resize(rank, Expression(1));
  if (const std::optional<JsonNode> offset = node.find("offset")) argument.acl_offset.emplace(*offset, scope);
  return argument;
}

ArgumentSpec read_argument_form(const JsonNode& node, const Manifest& manifest, const Scope& scope) {
  if (node.find("acl")) return read_acl_argument(node, manifest, scope);
  if (const std::optional<JsonNode> tensor = node.find("tensor")) {
    node.allow_keys({"tensor", "if"});
    return {.memory = read_memory(*tensor, manifest)};
  }
  if (const std::optional<JsonNode> image = node.find("image2d")) {
    node.allow_keys({"image2d", "width", "height", "if"});
    return {.kind = ArgumentKind::image,
            .memory = read_memory(*image, manifest),
            .value = {node.at("width"), scope},
            .height = {node.at("height"), scope}};
  }
  const std::map<std::string, ArgumentKind> scalars{{"int", ArgumentKind::int32},
                                                    {"uint", ArgumentKind::uint32},
                                                    {"long", ArgumentKind::int64},
                                                    {"float", ArgumentKind::float32},
                                                    {"local_bytes", ArgumentKind::local}};
  for (const auto& [key, kind] : scalars) {
    if (!node.find(key)) continue;
    node.allow_keys({key, "if"});
    return {.kind = kind, .value = {node.at(key), scope}};
  }
  const Names forms{"int", "uint", "long", "float", "local_bytes", "image2d", "acl", "tensor"};
  for (const auto& [key, value] : node.members()) {
    if (key != "if") value.fail(unknown_name("kind of argument", key, forms));
  }
  node.fail("an argument needs one of " + join(forms, ", "));
}

ArgumentSpec read_argument(const JsonNode& node, const Manifest& manifest, const Scope& scope) {
  if (node.is_string()) {
    if (node.text() == "begin" || node.text() == "end")
      return {.kind = ArgumentKind::int64, .value = {node, scope}};
    return {.memory = read_memory(node, manifest)};
  }
  if (!node.is_object()) node.fail_type(R"(a tensor's name, or an object such as {"int": "dst.size"})");
  ArgumentSpec argument = read_argument_form(node, manifest, scope);
  if (const std::optional<JsonNode> condition = node.find("if")) argument.condition = {*condition, scope};
  if (cpu_target(manifest.backend) != nullptr &&
      (argument.kind == ArgumentKind::local || argument.kind == ArgumentKind::image)) {
    node.fail("NEON kernels have no local memory and no images");
  }
  return argument;
}

std::vector<Expression> read_sizes(const JsonNode& node, const Scope& scope) {
  std::vector<Expression> sizes;
  for (const JsonNode& size : node.one_or_many()) sizes.emplace_back(size, scope);
  if (sizes.size() > 3) node.fail("a launch has one to three dimensions");
  return sizes;
}

}  // namespace

Names call_keys(Backend backend) {
  if (cpu_target(backend) != nullptr) return {"entry", "args", "work", "threads"};
  return {"entry", "args", "global", "local", "exact_global"};
}

CallSpec read_call(const JsonNode& node, const Manifest& manifest, const Scope& scope) {
  CallSpec call;
  call.entry = node.at("entry").text();
  if (!is_identifier(call.entry)) node.at("entry").fail("an entry is the name of a function");
  if (const std::optional<JsonNode> work = node.find("work")) call.work.emplace(*work, scope);
  if (const std::optional<JsonNode> threads = node.find("threads")) {
    if (!call.work) threads->fail("threads share the range from 0 to 'work', which is missing");
    call.threads = {*threads, scope};
  }
  const Scope argument_scope = call.work ? scope.with_thread_share() : scope;
  for (const JsonNode& argument : node.at("args").elements())
    call.arguments.push_back(read_argument(argument, manifest, argument_scope));
  if (cpu_target(manifest.backend) != nullptr) return call;

  call.global = read_sizes(node.at("global"), scope);
  if (const std::optional<JsonNode> local = node.find("local")) {
    call.local = read_sizes(*local, scope);
    call.global.resize(std::max(call.global.size(), call.local.size()), Expression(1));
    call.local.resize(call.global.size(), Expression(1));
  }
  if (const std::optional<JsonNode> exact = node.find("exact_global")) call.exact_global = exact->flag();
  return call;
}

}  // namespace fuselab
