#include "harness/worker/neon_call.h"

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

}  // namespace fuselab::worker
