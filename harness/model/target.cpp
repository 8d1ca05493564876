#include "harness/model/target.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

namespace fuselab {

bool Target::is_own(const Manifest* kernel) const {
  return std::ranges::any_of(own_, [&](const auto& own) { return own.get() == kernel; });
}

const PlannedCase& Target::plan(const Case& c) {
  const std::string id = case_id(c);
  if (const auto known = plans_.find(id); known != plans_.end()) return known->second;
  const auto [kernels, is_new] = kernels_.try_emplace(c.op, own_);
  for (const auto& kernel : is_new ? load_builtin_manifests(*c.op) : Kernels{}) {
    if (std::ranges::none_of(own_, [&](const auto& own) {
          return own->name == kernel->name && own->op == c.op && own->backend == kernel->backend;
        }))
      kernels->second.push_back(kernel);
  }
  PlannedCase planned =
      std::move(make_plan({{"", "", {{"the model", {c}, {{}}}}, kernels->second, {}}}).front());
  planned.variants = usable_(planned);
  const auto is_builtin = [&](const Variant& variant) { return !is_own(variant.kernel); };
  if (!std::ranges::all_of(planned.variants, is_builtin)) std::erase_if(planned.variants, is_builtin);
  return plans_[id] = std::move(planned);
}

const Manifest* Target::own_kernel_for(const Case& c) {
  if (own_.empty() || plan(c).variants.empty()) return nullptr;
  const Manifest* kernel = plan(c).variants.front().kernel;
  return is_own(kernel) ? kernel : nullptr;
}

Objection Target::objection() {
  return [this](const Case& fused, const std::vector<const Node*>& parts) -> std::optional<Refusal> {
    if (plan(fused).variants.empty()) return Refusal("no kernel takes {}", case_id(fused));
    for (const Node* part : own_kernel_for(fused) == nullptr ? parts : std::vector<const Node*>{}) {
      if (const Manifest* kernel = part->c ? own_kernel_for(*part->c) : nullptr)
        return Refusal("no kernel of --kernels takes {}, and {} would be left out", case_id(fused),
                       kernel->name);
    }
    return std::nullopt;
  };
}

LayoutPreference Target::layout_preference(const Table& table) {
  std::set<std::string> tuned;
  for (const TableEntry& entry : table.entries) {
    if (entry.c.op() == "conv" || entry.c.op() == "depthwise")
      tuned.insert(entry.c.json().value("layout", "nhwc"));
  }
  return [this, tuned](const Case& own, const Case& other, bool is_usual) {
    if (own_kernel_for(own) != nullptr) return false;
    if (own_kernel_for(other) != nullptr) return true;
    const bool has_layout = own.fields.contains("layout");
    for (const auto& kernel : has_layout ? own_ : Kernels{}) {
      // It may take the node once that is fused.
      const auto claimed = kernel->supports.fields.find("layout");
      if (kernel->op == own.op && claimed != kernel->supports.fields.end() && claimed->second.size() == 1)
        return claimed->second.front() == other.fields.at("layout");
    }
    if (has_layout && tuned == std::set{own.choice("layout")}) return false;
    return is_usual && (!has_layout || !plan(other).variants.empty());
  };
}

std::string Target::why_unused(const Manifest& kernel, const Graph& graph) {
  std::int64_t nodes = 0;
  std::string reason;
  for (const Node& node : graph.nodes) {
    if (!node.c || node.c->op != kernel.op || nodes++ > 0) continue;
    reason = case_id(*node.c);
    const Names& exclusions = plan(*node.c).exclusions;
    const auto own = std::ranges::find_if(exclusions, [&](const std::string& line) {
      return line.starts_with(kernel.name) && !is_identifier_character(line[kernel.name.size()]);
    });
    reason +=
        ": " +
        (own != exclusions.end() ? *own : "it is not for this device, or another of your kernels came first");
  }
  if (nodes == 0)
    return fmt::format("its operator is {}, and the fused model has no such node", kernel.op->info().name);
  return fmt::format("it takes none of the model's {}. The first is {}",
                     counted(nodes, kernel.op->info().name + " node"), reason);
}

}  // namespace fuselab
