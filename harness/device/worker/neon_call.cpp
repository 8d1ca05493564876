#include "harness/device/worker/neon_call.h"

#include <cstring>

namespace fuselab::worker {
namespace {

// Enough for any member's alignment. As much poison follows a struct, for a kernel that expects more members.
constexpr std::size_t kStructAlignment = 256;

constexpr bool kIs32Bit = sizeof(Word) == 4;
constexpr std::size_t kIntegerRegisters = kIs32Bit ? 4 : 8;
// On Armv7, a larger argument takes several single registers, and a later float may fill a gap before it.
constexpr std::size_t kVectorRegisters = kIs32Bit ? 16 : 8;
constexpr std::size_t kVectorRegisterBytes = kIs32Bit ? 4 : 16;
// There, the caller also extends an integer to a whole register.
constexpr std::size_t kLeastIntegerBytes = kIs32Bit ? 4 : 1;

constexpr std::size_t aligned_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

}  // namespace

NeonCall::NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers,
                   bool is_timed) {
  state_.vectors.fill(kJunk);
  std::ranges::fill(std::as_writable_bytes(std::span(state_.integers)), kJunk);
  std::ranges::fill(std::as_writable_bytes(std::span(state_.stack)), kJunk);
  state_.function = function;
  for (const Argument& argument : arguments) {
    // The value, extended as far as any register goes. An integer's low bytes come first.
    std::array<std::int64_t, 2> value{};
    std::size_t bytes = std::min(argument.bytes.size(), sizeof value);
    const bool is_vector = argument.kind == ArgumentKind::real || argument.kind == ArgumentKind::vector;
    if (is_vector) {
      std::memcpy(value.data(), argument.bytes.data(), bytes);
    } else if (argument.kind == ArgumentKind::integer) {
      value[0] = argument.integer;
      bytes = std::max(bytes, kLeastIntegerBytes);
    } else {
      const Word address = argument.kind == ArgumentKind::structure ? place_struct(argument, buffers)
                           : argument.buffer >= 0 ? reinterpret_cast<Word>(buffers.at(argument.buffer).data)
                                                  : 0;
      std::memcpy(value.data(), &address, bytes = sizeof address);
    }
    const std::span<std::byte> place = is_vector ? vector_place(bytes) : integer_place(bytes);
    std::memcpy(place.data(), value.data(),
                std::clamp(static_cast<std::size_t>(argument.extended_to), bytes, place.size()));
  }
  state_.copied_bytes = is_timed ? aligned_up(state_.argument_bytes, 16) : kStackBytes;
}

std::span<std::byte> NeonCall::integer_place(std::size_t bytes) {
  const std::size_t count = aligned_up(bytes, sizeof(Word)) / sizeof(Word);
  const std::size_t first = aligned_up(next_integer_, count);
  next_integer_ = first + count;
  if (next_integer_ > kIntegerRegisters) return stack_place(bytes);
  return std::as_writable_bytes(std::span(state_.integers).subspan(first, count));
}

std::span<std::byte> NeonCall::vector_place(std::size_t bytes) {
  const std::size_t count = aligned_up(bytes, kVectorRegisterBytes) / kVectorRegisterBytes;
  for (std::size_t first = 0; first < kVectorRegisters; first += count) {
    const std::uint32_t wanted = ((1U << count) - 1) << first;
    if ((taken_vectors_ & wanted) != 0) continue;
    taken_vectors_ |= wanted;
    return std::span(state_.vectors).subspan(first * kVectorRegisterBytes, count * kVectorRegisterBytes);
  }
  // Once one is on the stack, so are all that follow.
  taken_vectors_ = ~0U;
  return stack_place(bytes);
}

std::span<std::byte> NeonCall::stack_place(std::size_t bytes) {
  const std::size_t size = aligned_up(bytes, sizeof(Word));
  const std::size_t start = aligned_up(state_.argument_bytes, std::min(size, 2 * sizeof(Word)));
  state_.argument_bytes = start + size;
  if (state_.argument_bytes > kStackBytes / 2)
    throw Refusal(protocol::Refusal::device_error, "the kernel has too many arguments");
  return std::as_writable_bytes(std::span(state_.stack)).subspan(start, size);
}

Word NeonCall::place_struct(const Argument& argument, const std::vector<Placed>& buffers) {
  Bytes& storage = structs_.emplace_back(argument.bytes.size() + 2 * kStructAlignment, std::byte{0xff});
  std::byte* start = storage.data() + -reinterpret_cast<Word>(storage.data()) % kStructAlignment;
  std::memcpy(start, argument.bytes.data(), argument.bytes.size());
  for (const Pointer& member : argument.pointers)
    store_raw(start + member.offset, 0, reinterpret_cast<Word>(buffers.at(member.buffer).data));
  return reinterpret_cast<Word>(start);
}

}  // namespace fuselab::worker
