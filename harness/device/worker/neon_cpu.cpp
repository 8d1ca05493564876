#include "harness/device/worker/neon_cpu.h"

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "harness/device/worker/supervisor.h"
#include "harness/spec/cpu_instructions.h"

namespace fuselab::worker {
namespace {

// PR_SVE_SET_VL and PR_SME_SET_VL, which older headers lack. Each one's getter is the next number.
constexpr int length_setter(VectorMode mode) { return mode == VectorMode::scalable ? 50 : 63; }

// Gives the length that is set now, which is the longest one up to `bytes`.
std::int32_t set_length(VectorMode mode, std::int32_t bytes) {
  return prctl(length_setter(mode), static_cast<unsigned long>(bytes), 0UL, 0UL, 0UL) & 0xffff;
}

std::vector<std::int32_t> find_lengths(VectorMode mode) {
  if (!has_feature(kAArch64.feature(mode == VectorMode::scalable ? "sve" : "sme"))) return {};
  std::vector<std::int32_t> lengths{prctl(length_setter(mode) + 1, 0UL, 0UL, 0UL, 0UL) & 0xffff};
  for (const std::int32_t bytes : kVectorLengths) {
    if (bytes != lengths.front() && set_length(mode, bytes) == bytes) lengths.push_back(bytes);
  }
  set_length(mode, lengths.front());
  return lengths;
}

thread_local VectorMode running_mode = VectorMode::fixed;

void on_illegal_instruction(int signal_number, siginfo_t* info, void* /*context*/) {
  // The kernel may have sent the signal itself.
  if (info->si_code > 0) {
    std::uint32_t word = 0;
    std::memcpy(&word, info->si_addr, sizeof word);
    const CpuFeature* feature = sizeof(void*) == 8 ? feature_of_instruction(word) : nullptr;
    auto& text = status().finding;
    if (feature != nullptr && (word < 1U << 16U || !has_feature(*feature))) {
      const auto length = static_cast<int>(feature->name.size());
      // NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): the format has the length.
      std::snprintf(text.data(), text.size(),
                    "ran an instruction of the undeclared feature %.*s, which is a SIGILL on a CPU without "
                    "it; add \"%.*s\" to `features`",
                    length, feature->name.data(), length, feature->name.data());
      // NOLINTEND(bugprone-suspicious-stringview-data-usage)
    } else {
      std::snprintf(text.data(), text.size(), "ran the instruction 0x%08x, which %s (SIGILL)", word,
                    running_mode == VectorMode::streaming
                        ? "this CPU lacks, or which is illegal in that mode: NEON is so after smstart, and "
                          "SME before it"
                        : "this CPU lacks; it is of an undeclared feature, or it is no instruction");
    }
  }
  // The handler has been reset, so this ends the process by the same signal.
  raise(signal_number);
}

}  // namespace

bool has_feature(const CpuFeature& feature) {
  static const bool is_aarch64 = native_target(this_machine()) == &kAArch64;
  return is_aarch64 && (std::uint64_t{getauxval(feature.hwcap_entry)} >> feature.hwcap_bit & 1U) != 0;
}

bool has_sme() { return !vector_lengths(VectorMode::streaming).empty(); }

const std::vector<std::int32_t>& vector_lengths(VectorMode mode) {
  static const std::array lengths{find_lengths(VectorMode::scalable), find_lengths(VectorMode::streaming)};
  return lengths[mode == VectorMode::streaming ? 1 : 0];
}

void set_vector_length(const Call& call) {
  // A system call would be timed and counted with the kernel, so there is none while nothing changes.
  thread_local std::array<std::int32_t, 2> current{};
  running_mode = call.vector_mode;
  for (const VectorMode mode : {VectorMode::scalable, VectorMode::streaming}) {
    if (vector_lengths(mode).empty()) continue;
    const std::int32_t wanted = mode == call.vector_mode ? call.vector_bytes : vector_lengths(mode).front();
    std::int32_t& now = current[mode == VectorMode::streaming ? 1 : 0];
    if (now != wanted) now = set_length(mode, wanted);
    if (now != wanted) abort_with_finding("cannot be given vectors of " + std::to_string(wanted) + " bytes");
  }
}

void explain_illegal_instructions() {
  struct sigaction action{};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND | SA_NODEFER);
  sigaction(SIGILL, &action, nullptr);
}

}  // namespace fuselab::worker
