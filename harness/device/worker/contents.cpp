#include "harness/device/worker/contents.h"

#include <map>

#include "harness/device/protocol/poison.h"

namespace fuselab::worker {
namespace {

constexpr std::int64_t kGuardPeriod = 4096;

// The first pattern is NaN in both float types, so that a stray read spoils the result even when it
// is multiplied by zero. The second is noise, which no stray write leaves as it was.
std::span<const std::byte> guard_pattern(unsigned pattern, std::size_t salt) {
  static std::map<std::size_t, Bytes> patterns;
  Bytes& bytes = patterns[2 * salt + pattern % 2];
  for (std::uint64_t noise = salt + 1; std::ssize(bytes) < kGuardPeriod;) {
    noise = noise * 6364136223846793005U + 1442695040888963407U;
    const std::uint64_t not_a_number = guard_nan(salt) >> (bytes.size() % 2 * 8);
    bytes.push_back(static_cast<std::byte>(pattern % 2 == 0 ? not_a_number : 1 + (noise >> 33U) % 255));
  }
  return bytes;
}

// Splits `length` bytes from position `start` of an endless repetition of `source`.
template <typename Visit>
void for_each_piece(std::span<const std::byte> source, std::int64_t start, std::int64_t length,
                    const Visit& visit) {
  const std::int64_t period = std::ssize(source);
  std::int64_t from = start >= 0 && start < period ? start : (start % period + period) % period;
  for (std::int64_t done = 0; done < length; from = 0) {
    const std::int64_t piece = std::min(length - done, period - from);
    visit(done, source.data() + from, piece);
    done += piece;
  }
}

void copy_repeating(std::byte* target, std::span<const std::byte> source, std::int64_t start,
                    std::int64_t length) {
  for_each_piece(source, start, length, [&](std::int64_t at, const std::byte* piece, std::int64_t bytes) {
    std::memcpy(target + at, piece, bytes);
  });
}

// Counts the units of `unit` bytes that differ; positions are counted from `start`.
void note_differences(std::optional<Contents::Damage>& damage, const std::byte* actual,
                      std::span<const std::byte> source, std::int64_t start, std::int64_t length,
                      std::int64_t unit) {
  for_each_piece(source, start, length, [&](std::int64_t at, const std::byte* piece, std::int64_t bytes) {
    if (same_bytes({actual + at, actual + at + bytes}, {piece, piece + bytes})) return;
    for (std::int64_t byte = 0; byte < bytes; byte += unit) {
      if (std::memcmp(actual + at + byte, piece + byte, unit) == 0) continue;
      if (!damage) damage = {(start + at + byte) / unit, 0};
      ++damage->count;
    }
  });
}

void fill_with(std::byte* target, std::int64_t length, const void* value, std::int64_t size) {
  std::memcpy(target, value, std::min(size, length));
  for (std::int64_t done = size; done < length; done *= 2)
    std::memcpy(target + done, target, std::min(done, length - done));
}

}  // namespace

bool same_bytes(std::span<const std::byte> one, std::span<const std::byte> other) {
  if (one.size() != other.size()) return false;
  std::size_t at = 0;
  std::uint64_t difference = 0;
#if defined(__aarch64__)
  // QEMU runs this five times as fast as the vector instructions of memcmp.
#pragma GCC unroll 8
  for (; at < one.size() / sizeof difference * sizeof difference; at += sizeof difference) {
    std::array<std::uint64_t, 2> words{};
    std::memcpy(&words[0], &one[at], sizeof difference);
    std::memcpy(&words[1], &other[at], sizeof difference);
    difference |= words[0] ^ words[1];
    asm("" : "+r"(difference));
  }
#endif
  return difference == 0 && (at == one.size() || std::memcmp(&one[at], &other[at], one.size() - at) == 0);
}

Contents::Contents(const Buffer& buffer, const Placed& placed, const Tensor* input, unsigned pattern,
                   std::size_t salt)
    : buffer_(buffer),
      placed_(placed),
      input_(input),
      pattern_(pattern),
      guard_bytes_(guard_pattern(pattern, salt)) {}

// Visits the box's unbroken stretches in order, with the offset in the buffer, the offset without
// gaps, and the length.
template <typename Visit>
void Contents::for_each_run(const Box& box, const Visit& visit) const {
  std::int64_t length = traits(buffer_.dtype).bytes;
  std::int64_t runs = element_count(box.extents);
  std::size_t first_broken = 0;
  for (; first_broken < box.extents.size(); ++first_broken) {
    if (box.extents[first_broken] > 1 && buffer_.strides[first_broken] != length) break;
    length *= box.extents[first_broken];
    runs /= box.extents[first_broken];
  }
  for (std::int64_t run = 0; run < runs; ++run) {
    std::int64_t offset = box.offset;
    std::int64_t rest = run;
    for (std::size_t dimension = first_broken; rest > 0; rest /= box.extents[dimension++]) {
      offset += rest % box.extents[dimension] * buffer_.strides[dimension];
    }
    visit(offset, run * length, length);
  }
}

// As for_each_run, on the elements wherever they lie.
template <typename Visit>
void Contents::for_each_element_run(const Visit& visit) const {
  if (buffer_.layout.empty()) return for_each_run(buffer_.elements, visit);
  const std::int64_t size = traits(buffer_.dtype).bytes;
  std::int64_t offset = 0;
  std::int64_t dense = 0;
  std::int64_t length = 0;
  for_each_place(buffer_.layout, [&](std::int64_t place) {
    if (place * size != offset + length) {
      visit(offset, dense, length);
      offset = place * size;
      dense += std::exchange(length, 0);
    }
    length += size;
  });
  visit(offset, dense, length);
}

// Visits the stretches of a layout or of the padding that hold no element, with their offset and length.
template <typename Visit>
void Contents::for_each_spare_run(const Visit& visit) const {
  if (element_count(buffer_.padded.extents) == element_count(buffer_.elements.extents)) return;
  const std::int64_t size = traits(buffer_.dtype).bytes;
  std::string is_used(buffer_.bytes / size, 1);
  const auto mark = [&](char used) {
    return [&, used](std::int64_t offset, std::int64_t /*dense*/, std::int64_t length) {
      std::fill_n(is_used.begin() + offset / size, length / size, used);
    };
  };
  for_each_run(buffer_.padded, mark(0));
  for_each_element_run(mark(1));
  for (std::size_t begin = 0, end = 0; (begin = is_used.find('\0', end)) != std::string::npos;) {
    end = std::min(is_used.find(1, begin), is_used.size());
    visit(static_cast<std::int64_t>(begin) * size, static_cast<std::int64_t>(end - begin) * size);
  }
}

// Visits everything outside the box, the guards at both ends included.
template <typename Visit>
void Contents::for_each_gap(const Box& box, const Visit& visit) const {
  std::int64_t begin = -placed_.guard;
  if (buffer_.is_scratch()) {
    visit(begin, placed_.guard);
    begin = placed_.bytes;
  } else {
    for_each_run(box, [&](std::int64_t offset, std::int64_t /*dense*/, std::int64_t length) {
      visit(begin, offset - begin);
      begin = offset + length;
    });
  }
  visit(begin, placed_.bytes + placed_.guard - begin);
}

void Contents::write_guards() const {
  const auto write = [&](std::int64_t offset, std::int64_t length) {
    copy_repeating(placed_.data + offset, guard_bytes_, offset, length);
  };
  if (buffer_.layout.empty()) {
    for_each_gap(buffer_.elements, write);
  } else {
    write(-placed_.guard, placed_.bytes + 2 * placed_.guard);
  }
  if (!buffer_.has_fill) return;
  std::array<std::byte, 4> value{};
  store_element(value.data(), 0, buffer_.dtype, buffer_.fill);
  for_each_run(buffer_.padded, [&](std::int64_t offset, std::int64_t /*dense*/, std::int64_t length) {
    fill_with(placed_.data + offset, length, value.data(), traits(buffer_.dtype).bytes);
  });
}

std::span<const std::byte> Contents::initial_elements() const {
  if (input_ != nullptr) return input_->bytes;
  static std::map<std::uint32_t, std::vector<std::uint32_t>> poisons;
  const std::uint32_t word = poison_word(buffer_.dtype, pattern_);
  return std::as_bytes(std::span(poisons.try_emplace(word, kGuardPeriod, word).first->second));
}

void Contents::write_elements(std::int64_t first) const {
  if (buffer_.is_scratch()) return;
  const std::span<const std::byte> source = initial_elements();
  const std::int64_t start = first * traits(buffer_.dtype).bytes;
  for_each_element_run([&](std::int64_t offset, std::int64_t dense, std::int64_t length) {
    copy_repeating(placed_.data + offset, source, start + dense, length);
  });
}

void Contents::write_scratch() const {
  if (buffer_.is_scratch()) copy_repeating(placed_.data, guard_bytes_, 0, placed_.bytes);
}

bool Contents::scratch_is_poison() const {
  bool is_same = true;
  for_each_piece(
      guard_bytes_, 0, placed_.bytes, [&](std::int64_t at, const std::byte* piece, std::int64_t bytes) {
        is_same =
            is_same && same_bytes({placed_.data + at, placed_.data + at + bytes}, {piece, piece + bytes});
      });
  return is_same;
}

std::optional<Contents::Damage> Contents::damaged_guards() const {
  std::optional<Damage> damage;
  for_each_gap(buffer_.padded, [&](std::int64_t offset, std::int64_t length) {
    note_differences(damage, placed_.data + offset, guard_bytes_, offset, length, 1);
  });
  if (buffer_.output >= 0 || buffer_.layout.empty()) return damage;
  // An input's spare places are as little the kernel's as its elements.
  Bytes fill(traits(buffer_.dtype).bytes);
  store_element(fill.data(), 0, buffer_.dtype, buffer_.fill);
  for_each_spare_run([&](std::int64_t offset, std::int64_t length) {
    note_differences(damage, placed_.data + offset, buffer_.has_fill ? fill : guard_bytes_, offset, length,
                     1);
  });
  return damage;
}

std::optional<Contents::Damage> Contents::wrong_fill() const {
  std::optional<Damage> damage;
  if (!buffer_.has_final_fill) return damage;
  const double fill = nearest(buffer_.final_fill, buffer_.dtype);
  for_each_spare_run([&](std::int64_t offset, std::int64_t length) {
    for (std::int64_t at = offset; at < offset + length; at += traits(buffer_.dtype).bytes) {
      if (load_element(placed_.data + at, 0, buffer_.dtype) == fill) continue;
      if (!damage) damage = {at, 0};
      ++damage->count;
    }
  });
  return damage;
}

std::optional<Contents::Damage> Contents::changed_input() const {
  return input_ == nullptr || buffer_.output >= 0 ? std::nullopt : changed_elements();
}

std::optional<Contents::Damage> Contents::changed_elements() const {
  std::optional<Damage> damage;
  const std::span<const std::byte> source = initial_elements();
  for_each_element_run([&](std::int64_t offset, std::int64_t dense, std::int64_t length) {
    note_differences(damage, placed_.data + offset, source, dense, length, traits(buffer_.dtype).bytes);
  });
  return damage;
}

std::span<const std::byte> Contents::elements(Bytes& storage) const {
  const std::int64_t total = element_count(buffer_.elements.extents) * traits(buffer_.dtype).bytes;
  std::span<const std::byte> result;
  for_each_element_run([&](std::int64_t offset, std::int64_t dense, std::int64_t length) {
    if (length == total) {
      result = {placed_.data + offset, static_cast<std::size_t>(total)};
      return;
    }
    storage.resize(total);
    std::memcpy(storage.data() + dense, placed_.data + offset, length);
    result = storage;
  });
  return result;
}

}  // namespace fuselab::worker
