#include "harness/gate/probe.h"

namespace fuselab {
namespace {

// A repair may multiply a probe's work by this, or bring it up to the second figure.
constexpr double kMostGrowth = 16;
constexpr double kAffordableWork = 2e6;

}  // namespace

Probe::Probe(Case form, Shape extents, Shape own)
    : form_(std::move(form)), extents_(std::move(extents)), own_(std::move(own)) {}

const ResolvedCase* Probe::candidate(const Shape& extents) {
  const auto [entry, is_new] = candidates_.try_emplace(extents);
  if (is_new) {
    if (std::optional<Case> c = resized(form_, extents)) entry->second.emplace(std::move(*c));
  }
  return entry->second ? &*entry->second : nullptr;
}

const ResolvedCase* Probe::wanted() { return candidate(extents_); }

// The least change comes first: one axis, then two, then all of them.
std::vector<Shape> Probe::repairs() const {
  const std::size_t rank = extents_.size();
  std::vector<std::function<std::int64_t(std::size_t)>> changes;
  for (const std::int64_t multiple : {2, 3, 4, 8, 16, 32, 64, 128, 256, 1024}) {
    changes.emplace_back([=, this](std::size_t axis) {
      return extents_[axis] <= 33 && multiple <= 16 ? extents_[axis] * multiple
                                                    : round_up(extents_[axis], multiple);
    });
  }
  changes.emplace_back([](std::size_t /*axis*/) { return 1; });
  if (own_.size() == rank) changes.emplace_back([this](std::size_t axis) { return own_[axis]; });

  std::vector<Shape> all;
  const auto add = [&](const std::function<bool(std::size_t)>& changed) {
    for (const auto& change : changes) {
      Shape& extents = all.emplace_back(extents_);
      for (std::size_t axis = 0; axis < rank; ++axis) {
        if (changed(axis)) extents[axis] = change(axis);
      }
    }
  };
  for (std::size_t one = rank; one-- > 0;) add([=](std::size_t axis) { return axis == one; });
  for (std::size_t one = rank; one-- > 1;)
    add([=](std::size_t axis) { return axis == one || axis == one - 1; });
  for (std::size_t kept = 0; kept <= rank; ++kept) add([=](std::size_t axis) { return axis != kept; });
  // The same again with a single sample, which many kernels require as well.
  for (std::size_t index = 0, count = all.size(); index < count && extents_.front() > 1; ++index) {
    all.push_back(all[index]);
    all.back().front() = 1;
  }
  return all;
}

const ResolvedCase* Probe::for_variant(const Variant& variant) {
  const ResolvedCase* resolved = wanted();
  if (resolved == nullptr || unsupported_field(*variant.kernel, *resolved)) return nullptr;
  const Expression* broken = Binding(variant, *resolved).broken_requirement(true);
  if (broken == nullptr) return resolved;
  if (!broken->mentions(&Symbol::depends_on_extents)) return nullptr;

  const double most_work = std::max(kAffordableWork, kMostGrowth * multiply_adds(resolved->c));
  for (const Shape& extents : repairs()) {
    const ResolvedCase* repaired = candidate(extents);
    if (repaired == nullptr || unsupported_field(*variant.kernel, *repaired)) continue;
    if (Binding(variant, *repaired).broken_requirement(true) == nullptr &&
        multiply_adds(repaired->c) <= most_work)
      return repaired;
  }
  return nullptr;
}

}  // namespace fuselab
