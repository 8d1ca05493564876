#include "harness/spec/call_reader.h"

#include <fmt/format.h>

#include "harness/spec/argument_reader.h"
#include "harness/spec/cpu_target.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostCalls = 64;

EntrySpec read_entry(const JsonNode& node, const Scope& scope) {
  EntrySpec entry;
  const std::string text = node.text();
  std::size_t at = 0;
  for (std::size_t open = 0; (open = text.find('{', at)) != std::string::npos;) {
    entry.texts.push_back(text.substr(at, open - at));
    at = text.find('}', open) + 1;
    if (at == 0) node.fail("a '{' is not closed");
    entry.values.emplace_back(text.substr(open + 1, at - open - 2), node.place(), scope);
  }
  entry.texts.push_back(text.substr(at));
  if (!is_identifier(join(entry.texts, "x"))) node.fail("an entry is the name of a function");
  return entry;
}

std::vector<Expression> read_sizes(const JsonNode& node, const Scope& scope) {
  std::vector<Expression> sizes;
  for (const JsonNode& size : node.one_or_many()) sizes.emplace_back(size, scope);
  if (sizes.size() > 3) node.fail("a launch has one to three dimensions");
  return sizes;
}

CallSpec read_call(const JsonNode& node, const Manifest& manifest, const Scope& scope) {
  CallSpec call;
  call.place = node.place();
  if (const std::optional<JsonNode> condition = node.find("if")) call.condition = {*condition, scope};
  call.entry = read_entry(node.at("entry"), scope);
  if (const std::optional<JsonNode> work = node.find("work")) call.work.emplace(*work, scope);
  if (const std::optional<JsonNode> threads = node.find("threads")) {
    if (!call.work) threads->fail("threads share the range from 0 to 'work', which is missing");
    call.threads = {*threads, scope};
  }
  call.arguments = read_arguments(node.at("args"), manifest, call.work ? scope.with_thread_share() : scope);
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

std::vector<CallSpec> read_call_list(const JsonNode& list, const Manifest& manifest, const Scope& scope) {
  Names keys = call_keys(manifest.backend);
  keys.emplace_back("if");
  std::vector<CallSpec> calls;
  for (const JsonNode& node : list.one_or_many()) {
    if (calls.size() == kMostCalls) list.fail(fmt::format("a list has at most {} launches", kMostCalls));
    node.allow_keys(keys);
    calls.push_back(read_call(node, manifest, scope));
  }
  return calls;
}

}  // namespace

Names call_keys(Backend backend) {
  if (cpu_target(backend) != nullptr) return {"entry", "args", "work", "threads"};
  return {"entry", "args", "global", "local", "exact_global"};
}

void read_calls(const JsonNode& root, Manifest& manifest, const Scope& scope) {
  const std::optional<JsonNode> steps = root.find("steps");
  for (const std::string& key : steps ? call_keys(manifest.backend) : Names{}) {
    if (root.find(key)) root.at(key).fail(fmt::format("with `steps`, each step has its own '{}'", key));
  }
  manifest.steps =
      steps ? read_call_list(*steps, manifest, scope) : std::vector{read_call(root, manifest, scope)};
  if (const std::optional<JsonNode> prepare = root.find("prepare"))
    manifest.prepare = read_call_list(*prepare, manifest, scope);
}

}  // namespace fuselab
