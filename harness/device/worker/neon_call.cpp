#include "harness/device/worker/neon_call.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace fuselab::worker {
namespace {

// Enough for any member's alignment. As much poison follows a struct, for a kernel that expects more members.
constexpr std::size_t kStructAlignment = 256;

using Vector [[gnu::vector_size(16)]] = std::uint64_t;

template <std::size_t>
using VectorRegister = Vector;
template <std::size_t>
using Word = std::uint64_t;

template <std::size_t... V, std::size_t... W>
void call_with(void* function, const std::uint64_t* vectors, const std::uint64_t* words,
               std::index_sequence<V...> /*vectors*/, std::index_sequence<W...> /*words*/) {
  using Prototype = void (*)(VectorRegister<V>..., Word<W>...);
  reinterpret_cast<Prototype>(function)(Vector{vectors[2 * V], vectors[2 * V + 1]}..., words[W]...);
}

}  // namespace

NeonCall::NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers)
    : function_(function) {
  std::size_t integers = 0;
  std::size_t vectors = 0;
  std::size_t stack = kRegisters;
  const auto on_stack = [&](std::size_t words) {
    stack += stack % words + words;
    if (stack > words_.size())
      throw Refusal(protocol::Refusal::device_error, "the kernel has too many arguments");
    return &words_.at(stack - words);
  };
  for (const Argument& argument : arguments) {
    if (argument.kind == ArgumentKind::real || argument.kind == ArgumentKind::vector) {
      const std::size_t bytes = std::min(argument.bytes.size(), sizeof(Vector));
      std::memcpy(vectors < kRegisters ? &vectors_.at(2 * vectors++) : on_stack(bytes > 8 ? 2 : 1),
                  argument.bytes.data(), bytes);
      continue;
    }
    std::uint64_t& word = integers < kRegisters ? words_.at(integers++) : *on_stack(1);
    word = argument.kind == ArgumentKind::structure ? place_struct(argument, buffers)
           : argument.buffer >= 0 ? reinterpret_cast<std::uintptr_t>(buffers.at(argument.buffer).data)
                                  : argument.integer;
  }
}

std::uintptr_t NeonCall::place_struct(const Argument& argument, const std::vector<Placed>& buffers) {
  Bytes& storage = structs_.emplace_back(argument.bytes.size() + 2 * kStructAlignment, std::byte{0xff});
  std::byte* start = storage.data() + -reinterpret_cast<std::uintptr_t>(storage.data()) % kStructAlignment;
  std::memcpy(start, argument.bytes.data(), argument.bytes.size());
  for (const Pointer& member : argument.pointers)
    store_raw(start + member.offset, 0, reinterpret_cast<std::uintptr_t>(buffers.at(member.buffer).data));
  return reinterpret_cast<std::uintptr_t>(start);
}

void NeonCall::operator()() const {
  call_with(function_, vectors_.data(), words_.data(), std::make_index_sequence<kRegisters>(),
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
