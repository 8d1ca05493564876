#include "harness/device/worker/fibers.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <deque>

namespace fuselab::worker {
namespace {

constexpr bool kIs64Bit = sizeof(void*) == 8;
// The compiler fixes the shadow's offset, so the stacks need a fixed place too.
constexpr auto kShadowOffset = static_cast<std::uintptr_t>(protocol::shadow_offset(kIs64Bit));
constexpr auto kStacks = static_cast<std::uintptr_t>(kIs64Bit ? 1ULL << 36U : 0x60000000);
constexpr std::uintptr_t kFiberBytes = kIs64Bit ? 1U << 30U : 16U << 20U;
constexpr std::uintptr_t kCallbackBytes = 16 << 10;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
std::int8_t* at_address(std::uintptr_t address) { return reinterpret_cast<std::int8_t*>(address); }
std::int8_t* shadow_of(std::uintptr_t address) { return at_address(address / 8 + kShadowOffset); }

void map_at(void* address, std::size_t bytes) {
  if (mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
      address)
    throw Refusal(protocol::Refusal::beyond_limits, "the addresses for its stacks are taken");
}

}  // namespace

// Other C libraries cannot switch stacks. Their workers serve only a device's own OpenCL driver.
#ifndef __GLIBC__
// NOLINTBEGIN(cppcoreguidelines-macro-usage)
#define getcontext(...) throw Refusal(protocol::Refusal::beyond_limits, "this worker has no ucontext")
#define makecontext(...)
#define swapcontext(...)
// NOLINTEND(cppcoreguidelines-macro-usage)
#endif

namespace {

// GCC takes getcontext to return twice, and would warn of its caller's variables.
[[gnu::noinline]] void fill_context([[maybe_unused]] ucontext_t& context) { getcontext(&context); }

}  // namespace

struct Fibers::State {
  struct Fiber {
    ucontext_t context{};
    std::uintptr_t bottom = 0;
  };

  // A fiber whose item has ended takes the next, so that a kernel with no barrier needs only one.
  [[noreturn]] static void serve() {
    while (true) {
      (*current->body)();
      current->has_ended = true;
      swapcontext(&current->running->context, &current->scheduler);
    }
  }

  bool enter(Fiber& fiber) {
    running = &fiber;
    has_ended = false;
    swapcontext(&scheduler, &fiber.context);
    if (has_ended) idle.push_back(&fiber);
    return has_ended;
  }

  static inline State* current = nullptr;
  ucontext_t scheduler{};
  const std::function<void()>* body = nullptr;
  std::deque<Fiber> fibers;
  std::vector<Fiber*> idle;
  std::vector<Fiber*> of_item;
  Fiber* running = nullptr;
  bool has_ended = false;
};

Fibers::Fibers() : state_(std::make_unique<State>()) {
  static const bool is_mapped =
      (map_at(at_address(kStacks), kFiberBytes), map_at(shadow_of(kStacks), kFiberBytes / 8), true);
  if (is_mapped) State::current = state_.get();
}

Fibers::~Fibers() {
  // An item that was left waiting has not unmarked its arrays.
  if (state_->idle.size() != state_->fibers.size())
    madvise(shadow_of(kStacks), kFiberBytes / 8, MADV_DONTNEED);
}

bool Fibers::start(std::int64_t item, std::int64_t items, const std::function<void()>& body) {
  State& state = *state_;
  if (state.idle.empty()) {
    // A few sizes only, so that launches touch the same pages.
    const std::uintptr_t bytes = kFiberBytes / (items == 1 ? 1 : items <= 256 ? 256 : kMostItems);
    const std::uintptr_t bottom = kStacks + state.fibers.size() * bytes;
    State::Fiber& fiber = state.fibers.emplace_back();
    fiber.bottom = bottom;
    fill_context(fiber.context);
    fiber.context.uc_stack.ss_sp = at_address(bottom);
    fiber.context.uc_stack.ss_size = bytes;
    makecontext(&fiber.context, State::serve, 0);
    state.idle.push_back(&fiber);
  }
  state.body = &body;
  state.of_item.resize(items);
  state.of_item[item] = state.idle.back();
  state.idle.pop_back();
  return resume(item);
}

bool Fibers::resume(std::int64_t item) { return state_->enter(*state_->of_item[item]); }

void Fibers::wait() { swapcontext(&state_->running->context, &state_->scheduler); }

bool Fibers::holds(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - kStacks < kFiberBytes;
}

bool Fibers::has_overflowed() const {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) <
         state_->running->bottom + kCallbackBytes;
}

bool Fibers::hits_red_zone(const std::byte* address, std::int64_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  const std::uintptr_t last = first + static_cast<std::uintptr_t>(bytes) - 1;
  if (!holds(at_address(last))) return true;
  // A shadow byte is 0, or how many of its 8 bytes belong to an array, or negative.
  const std::int8_t end = *shadow_of(last);
  return std::any_of(shadow_of(first), shadow_of(last), [](std::int8_t mark) { return mark != 0; }) ||
         (end != 0 && static_cast<std::int8_t>(last % 8) >= end);
}

}  // namespace fuselab::worker
