#include "harness/device/worker/arena.h"

#include <sys/mman.h>

#include <utility>

#include "harness/device/worker/supervisor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace fuselab::worker {
namespace {

// Far more than a page, so that a stray row lands in it too. It costs address space only.
constexpr std::int64_t kFenceBytes = 8LL << 20;
// A multiple of every page size that Linux has on these processors.
constexpr std::int64_t kGranule = 64LL << 10;
constexpr std::int64_t kLeastCapacity = 1LL << 20;
constexpr std::int64_t kUsualAlignment = 256;
constexpr std::int64_t kCacheLine = 64;

#if defined(__x86_64__)
bool has_unordered_flush() {
  std::array<unsigned, 4> registers{};
  auto& [eax, ebx, ecx, edx] = registers;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & bit_CLFLUSHOPT) != 0;
}

__attribute__((target("clflushopt"))) void flush_lines_unordered(const std::byte* data, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kCacheLine) _mm_clflushopt(const_cast<std::byte*>(data + at));
}
#endif

}  // namespace

Arena::~Arena() { release(); }

std::uintptr_t Arena::mapping_end() const { return mapping_begin() + capacity_ + 2 * kFenceBytes; }

void Arena::release() {
  if (mapping_ != nullptr) munmap(mapping_, capacity_ + 2 * kFenceBytes);
  status().held_bytes -= capacity_;
  mapping_ = nullptr;
  capacity_ = 0;
}

void Arena::reserve(std::int64_t bytes) {
  const bool far_too_large = capacity_ > 8 * kFenceBytes && capacity_ > 8 * bytes;
  if (mapping_ != nullptr && bytes <= capacity_ && !far_too_large) return;
  release();
  const std::int64_t capacity = round_up(std::max(bytes, kLeastCapacity), kGranule);
  const std::int64_t length = capacity + 2 * kFenceBytes;
  void* mapping = std::in_range<std::ptrdiff_t>(length)
                      ? mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : MAP_FAILED;
  if (mapping != MAP_FAILED) {
    mapping_ = static_cast<std::byte*>(mapping);
    capacity_ = capacity;
    status().held_bytes += capacity;
    // Touching small pages for the first time would take longer than most kernels do.
    if (capacity > kFenceBytes) madvise(mapping_ + kFenceBytes, capacity, MADV_HUGEPAGE);
    if (mprotect(mapping_ + kFenceBytes, capacity, PROT_READ | PROT_WRITE) == 0) return;
    release();
  }
  throw Refusal(protocol::Refusal::beyond_limits,
                "there is no memory for a buffer of " + std::to_string(bytes) + " bytes");
}

std::byte* Arena::place_guarded(std::int64_t bytes, std::int64_t guard) {
  reserve(bytes + 2 * guard + kUsualAlignment);
  return mapping_ + kFenceBytes + capacity_ - round_up(bytes + guard, kUsualAlignment);
}

std::byte* Arena::place_against_end(std::int64_t bytes, std::int64_t alignment) {
  reserve(bytes + alignment);
  return mapping_ + kFenceBytes + capacity_ - round_up(bytes, alignment);
}

std::byte* Arena::place_against_start(std::int64_t bytes) {
  reserve(bytes);
  return mapping_ + kFenceBytes;
}

void evict_from_caches([[maybe_unused]] const std::byte* data, [[maybe_unused]] std::int64_t bytes) {
#if defined(__x86_64__)
  static const bool unordered = has_unordered_flush();
  if (unordered) {
    flush_lines_unordered(data, bytes);
  } else {
    for (std::int64_t at = 0; at < bytes; at += kCacheLine) _mm_clflush(data + at);
  }
  _mm_mfence();
#elif defined(__arm__)
  // A 32-bit Arm program may not flush a cache, so it reads more than the caches of such a chip hold.
  static const Bytes other(8 << 20, std::byte{1});
  for (std::size_t at = 0; at < other.size(); at += kCacheLine / 2)
    asm volatile("" : : "r"(other[at]) : "memory");
#else
  for (std::int64_t at = 0; at < bytes; at += kCacheLine)
    asm volatile("dc civac, %0" : : "r"(data + at) : "memory");
  asm volatile("dsb ish" : : : "memory");
#endif
}

}  // namespace fuselab::worker
