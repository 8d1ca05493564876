#include "harness/spec/operators.h"

#include <memory>

#include <fmt/format.h>

#include <mutex>
#include <set>

#include "harness/spec/formula/formula_operator.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

constexpr std::uintmax_t kLargestOperatorBytes = 1 << 20;

const Path& shipped_operators_folder() {
  static const Path folder = std::filesystem::weakly_canonical(program_folder() / "operators");
  return folder;
}

}  // namespace

const Operator& load_operator(const Path& file) {
  static std::mutex mutex;
  static std::map<Path, std::unique_ptr<const Operator>> loaded;
  const std::scoped_lock lock(mutex);
  std::error_code ignored;
  std::unique_ptr<const Operator>& known = loaded[std::filesystem::weakly_canonical(file, ignored)];
  if (known) return *known;
  std::unique_ptr<const Operator> op = make_formula_operator(JsonNode::load(file, kLargestOperatorBytes));
  if (!is_builtin(*op)) try_small_cases(*op);
  return *(known = std::move(op));
}

bool is_builtin(const Operator& op) {
  return op.info().file.empty() || Path(op.info().file).parent_path() == shipped_operators_folder();
}

Names builtin_operator_names() {
  static const Names names = [] {
    Names all;
    for (const Operator* op : all_operators()) all.push_back(op->info().name);
    std::set<std::string> shipped;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(shipped_operators_folder(), ignored)) {
      if (entry.path().extension() == ".json") shipped.insert(entry.path().stem());
    }
    all.insert(all.end(), shipped.begin(), shipped.end());
    return all;
  }();
  return names;
}

const Operator* find_builtin_operator(const std::string& name) {
  for (const Operator* op : all_operators()) {
    if (op->info().name == name) return op;
  }
  return contains(builtin_operator_names(), name)
             ? &load_operator(shipped_operators_folder() / (name + ".json"))
             : nullptr;
}

Operators builtin_operators() {
  Operators all;
  for (const std::string& name : builtin_operator_names()) all.push_back(find_builtin_operator(name));
  return all;
}

const Operator& read_operator(const JsonNode& name, const Operators& own) {
  Names names;
  for (const Operator* op : own) names.push_back(op->info().name);
  std::ranges::copy(builtin_operator_names(), std::back_inserter(names));
  if (to_lower(name.text()).ends_with(".json"))
    name.fail(R"(list an operator's file under "operators" in the config, and give its name here)");
  const std::size_t position = name.one_of(names, "operator");
  return position < own.size() ? *own[position] : *find_builtin_operator(names[position]);
}

}  // namespace fuselab
