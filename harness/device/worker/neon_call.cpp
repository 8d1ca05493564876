#include "harness/device/worker/neon_call.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace fuselab::worker {
namespace {

template <std::size_t, typename Value>
using Repeated = Value;

template <std::size_t... Float, std::size_t... Word>
void call_with(void* function, const float* floats, const std::uint64_t* words,
               std::index_sequence<Float...> /*floats*/, std::index_sequence<Word...> /*words*/) {
  using Prototype = void (*)(Repeated<Float, float>..., Repeated<Word, std::uint64_t>...);
  reinterpret_cast<Prototype>(function)(floats[Float]..., words[Word]...);
}

}  // namespace

NeonCall::NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers)
    : function_(function) {
  std::size_t integers = 0;
  std::size_t floats = 0;
  std::size_t stack = kRegisters;
  for (const Argument& argument : arguments) {
    const bool is_real = argument.kind == ArgumentKind::float32;
    if (is_real && floats < kRegisters) {
      floats_.at(floats++) = argument.real;
      continue;
    }
    const std::size_t slot = !is_real && integers < kRegisters ? integers++ : stack++;
    if (slot >= words_.size())
      throw Refusal(protocol::Refusal::device_error, "the kernel has too many arguments");
    if (is_real) {
      words_.at(slot) = std::bit_cast<std::uint32_t>(argument.real);
    } else if (argument.kind != ArgumentKind::pointer) {
      words_.at(slot) = argument.integer;
    } else if (argument.buffer >= 0) {
      words_.at(slot) = reinterpret_cast<std::uintptr_t>(buffers.at(argument.buffer).data);
    }
  }
}

void NeonCall::operator()() const {
  call_with(function_, floats_.data(), words_.data(), std::make_index_sequence<kRegisters>(),
            std::make_index_sequence<kRegisters + kStackSlots>());
}

void NeonCall::with_register_check() const {
#if defined(__aarch64__)
#define FUSELAB_KEPT_REGISTERS(each) \
  each(d8) each(d9) each(d10) each(d11) each(d12) each(d13) each(d14) each(d15)
#define FUSELAB_MARK(name)                 \
  register double name asm(#name) = kMark; \
  asm volatile("" : "+w"(name));
#define FUSELAB_COMPARE(name)    \
  asm volatile("" : "+w"(name)); \
  if (name != kMark) changed = #name;

  constexpr double kMark = 0x1.5eedc0de5afe1p+77;
  const char* changed = nullptr;
  FUSELAB_KEPT_REGISTERS(FUSELAB_MARK)
  (*this)();
  FUSELAB_KEPT_REGISTERS(FUSELAB_COMPARE)
  if (changed == nullptr) return;
  std::fprintf(stderr, "fuselab: the kernel changed %s; a function must restore d8 to d15\n", changed);
  std::abort();
#else
  (*this)();
#endif
}

}  // namespace fuselab::worker
