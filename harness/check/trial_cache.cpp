#include "harness/check/trial_cache.h"

namespace fuselab {

std::shared_ptr<const Trial> TrialCache::get(const Problem& problem, const Recipe& recipe) {
  std::shared_ptr<Slot> slot;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(slots_, [](const std::weak_ptr<Slot>& held) { return held.expired(); });
    for (const std::weak_ptr<Slot>& held : slots_) {
      const std::shared_ptr<Slot> other = held.lock();
      if (other && other->c == problem.c && other->recipe.kind == recipe.kind &&
          other->recipe.seed == recipe.seed && other->recipe.allowances == recipe.allowances &&
          other->recipe.with_files == recipe.with_files &&
          (recipe.inputs_only || !other->recipe.inputs_only)) {
        slot = other;
      }
    }
    if (!slot) {
      slot = std::make_shared<Slot>();
      slot->c = problem.c;
      slot->recipe = recipe;
      slots_.push_back(slot);
    }
  }
  const std::scoped_lock lock(slot->making);
  if (!slot->trial) slot->trial.emplace(make_trial(problem, slot->recipe));
  return {slot, &*slot->trial};
}

}  // namespace fuselab
