#include "harness/model/target.h"

#include <fmt/format.h>

namespace fuselab {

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
  const auto is_own = [&](const Variant& variant) {
    return std::ranges::any_of(own_, [&](const auto& own) { return own.get() == variant.kernel; });
  };
  if (std::ranges::any_of(planned.variants, is_own)) std::erase_if(planned.variants, std::not_fn(is_own));
  return plans_[id] = std::move(planned);
}

const Manifest* Target::own_kernel_for(const Case& c) {
  if (own_.empty() || plan(c).variants.empty()) return nullptr;
  const Manifest* kernel = plan(c).variants.front().kernel;
  return std::ranges::any_of(own_, [&](const auto& own) { return own.get() == kernel; }) ? kernel : nullptr;
}

Objection Target::objection() {
  return [this](const Case& fused, const std::vector<const Node*>& parts) -> std::optional<std::string> {
    if (plan(fused).variants.empty()) return "no kernel takes " + case_id(fused);
    for (const Node* part : own_kernel_for(fused) == nullptr ? parts : std::vector<const Node*>{}) {
      if (const Manifest* kernel = part->c ? own_kernel_for(*part->c) : nullptr)
        return fmt::format("no kernel of --kernels takes {}, and {} would be left out", case_id(fused),
                           kernel->name);
    }
    return std::nullopt;
  };
}

}  // namespace fuselab
