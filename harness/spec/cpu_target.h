#pragma once

#include <sys/auxv.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <span>

#include "harness/spec/launch.h"

// Everything that differs between the instruction sets of CPU kernels. It is only a header, because
// the workers use it too.
namespace fuselab {

// An extension of the instruction set that a manifest can ask for, and that -march knows by the same name.
struct CpuFeature {
  std::string_view name;
  // The entry of the auxiliary vector, and the bit in it, by which Linux reports the feature.
  unsigned long hwcap_entry;
  unsigned hwcap_bit;
  // The features whose instructions every CPU with this one can run too.
  std::array<std::string_view, 6> includes{};
  VectorMode vector_mode = VectorMode::fixed;
};

struct CpuTarget {
  Backend backend;
  std::string_view name;
  // As a manifest's `arch` names it.
  std::string_view arch;
  // As `uname -m` prints it.
  std::string_view machine;
  std::string_view triple;
  std::string_view cross_compiler;
  // The Debian package of the cross compiler.
  std::string_view package;
  std::string_view emulator;
  // The file beside fuselab.
  std::string_view worker;
  // The emulator's names for the CPU that is used when none is named, and for one without features.
  std::string_view default_cpu;
  std::string_view baseline_cpu;
  // The -march of a kernel without features, and the one that features are added to.
  std::string_view baseline_march;
  std::string_view feature_march;
  std::size_t pointer_bytes;
  // The bits of AT_HWCAP that even a kernel without features needs.
  unsigned long baseline_hwcaps;
  std::span<const CpuFeature> features;

  constexpr const CpuFeature& feature(std::string_view known) const {
    return *std::ranges::find(features, known, &CpuFeature::name);
  }
};

inline constexpr auto kAArch64Features = std::to_array<CpuFeature>({
    {"fp16", AT_HWCAP, 10},
    {"dotprod", AT_HWCAP, 20},
    {"i8mm", AT_HWCAP2, 13, {"dotprod"}},
    {"bf16", AT_HWCAP2, 14},
    {"sve", AT_HWCAP, 22, {"fp16"}, VectorMode::scalable},
    {"sve2", AT_HWCAP2, 1, {"fp16", "dotprod", "sve"}, VectorMode::scalable},
    // Streaming mode has the instructions of SVE2.
    {"sme", AT_HWCAP2, 23, {"fp16", "dotprod", "i8mm", "bf16", "sve", "sve2"}, VectorMode::streaming},
    {"sme2", AT_HWCAP2, 37, {"sme"}, VectorMode::streaming},
});

// In bytes, those that the architecture allows for SVE and SME.
inline constexpr std::array kVectorLengths{16, 32, 64, 128, 256};

// The emulator's name for the AArch64 CPU with every feature that it has.
inline constexpr std::string_view kFullestCpu = "max";

inline constexpr std::array kCpuTargets{
    CpuTarget{.backend = Backend::neon,
              .name = "AArch64",
              .arch = "aarch64",
              .machine = "aarch64",
              .triple = "aarch64-linux-gnu",
              .cross_compiler = "aarch64-linux-gnu-g++",
              .package = "g++-aarch64-linux-gnu",
              .emulator = "qemu-aarch64",
              .worker = "fuselab-worker-aarch64",
              .default_cpu = "neoverse-n1",
              .baseline_cpu = "cortex-a53",
              .baseline_march = "armv8-a",
              .feature_march = "armv8.2-a",
              .pointer_bytes = 8,
              .baseline_hwcaps = 0,
              .features = kAArch64Features},
    CpuTarget{.backend = Backend::neon,
              .name = "Armv7",
              .arch = "armv7",
              .machine = "armv7l",
              .triple = "arm-linux-gnueabihf",
              .cross_compiler = "arm-linux-gnueabihf-g++",
              .package = "g++-arm-linux-gnueabihf",
              .emulator = "qemu-arm",
              .worker = "fuselab-worker-armv7",
              .default_cpu = "cortex-a7",
              .baseline_cpu = "cortex-a15",
              .baseline_march = "armv7-a",
              .feature_march = "armv7-a",
              .pointer_bytes = 4,
              // NEON and VFPv4.
              .baseline_hwcaps = 1U << 12U | 1U << 16U,
              .features = {}},
};

inline constexpr const CpuTarget& kAArch64 = kCpuTargets[0];
inline constexpr const CpuTarget& kArmv7 = kCpuTargets[1];

// The back end's usual target; null for OpenCL.
constexpr const CpuTarget* cpu_target(Backend backend) {
  const auto* found = std::ranges::find(kCpuTargets, backend, &CpuTarget::backend);
  return found != kCpuTargets.end() ? found : nullptr;
}

// The target whose kernels such a machine runs without an emulator, or null.
constexpr const CpuTarget* native_target(std::string_view machine) {
  // A 64-bit CPU under a 32-bit system.
  if (machine == "armv8l") return &kArmv7;
  const auto* found = std::ranges::find(kCpuTargets, machine, &CpuTarget::machine);
  return found != kCpuTargets.end() ? found : nullptr;
}

// The machine that this program runs on, or that its emulator presents.
inline std::string this_machine() {
  // A 32-bit program may run on a 64-bit kernel.
#if defined(__arm__)
  return std::string(kArmv7.machine);
#else
  utsname system{};
  uname(&system);
  return system.machine;
#endif
}

}  // namespace fuselab
