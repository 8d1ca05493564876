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

// An extension of the instruction set that a manifest can ask for.
struct CpuFeature {
  std::string_view name;
  // What it adds to -march.
  std::string_view march;
  // The entry of the auxiliary vector, and the bit in it, by which Linux reports the feature.
  unsigned long hwcap_entry;
  unsigned hwcap_bit;
};

struct CpuTarget {
  Backend backend;
  std::string_view name;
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
  std::span<const CpuFeature> features;
};

inline constexpr std::array kAArch64Features{
    CpuFeature{"fp16", "+fp16", AT_HWCAP, 10},
    CpuFeature{"dotprod", "+dotprod", AT_HWCAP, 20},
};

inline constexpr std::array kCpuTargets{
    CpuTarget{.backend = Backend::neon,
              .name = "AArch64",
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
              .features = kAArch64Features},
};

// Null for OpenCL.
constexpr const CpuTarget* cpu_target(Backend backend) {
  const auto* found = std::ranges::find(kCpuTargets, backend, &CpuTarget::backend);
  return found != kCpuTargets.end() ? found : nullptr;
}

// The target whose kernels such a machine runs without an emulator, or null.
constexpr const CpuTarget* native_target(std::string_view machine) {
  const auto* found = std::ranges::find(kCpuTargets, machine, &CpuTarget::machine);
  return found != kCpuTargets.end() ? found : nullptr;
}

// The machine that this program runs on, or that its emulator presents.
inline std::string this_machine() {
  utsname system{};
  uname(&system);
  return system.machine;
}

}  // namespace fuselab
