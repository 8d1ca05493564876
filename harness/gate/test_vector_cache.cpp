#include "harness/gate/test_vector_cache.h"

namespace fuselab {

std::shared_ptr<const TestVector> TestVectorCache::get(const ResolvedCase& resolved, const InputSpec& input) {
  std::shared_ptr<Slot> slot;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(slots_, [](const std::weak_ptr<Slot>& held) { return held.expired(); });
    for (const std::weak_ptr<Slot>& held : slots_) {
      const std::shared_ptr<Slot> other = held.lock();
      if (other && other->c == resolved.c && other->input.kind == input.kind &&
          other->input.seed == input.seed && other->input.allowances == input.allowances &&
          other->input.with_files == input.with_files && (input.inputs_only || !other->input.inputs_only)) {
        slot = other;
      }
    }
    if (!slot) {
      slot = std::make_shared<Slot>();
      slot->c = resolved.c;
      slot->input = input;
      slots_.push_back(slot);
    }
  }
  const std::scoped_lock lock(slot->making);
  if (!slot->test) slot->test.emplace(make_test_vector(resolved, slot->input));
  return {slot, &*slot->test};
}

}  // namespace fuselab
