#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "harness/spec/cpu_target.h"
#include "harness/support/files.h"

// Workers and CPU kernels are linked with this machine's glibc. A far end that has an older one, or another C
// library, or none, is sent that glibc, and its loader starts the worker.
namespace fuselab {

// What GCC may link a kernel with, beside the C library.
inline constexpr std::array kCompilerLibraries{"libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1",
                                               "libgomp.so.1"};

// A far end's own loaders, by path: the first line of each one's --version, and those of kCompilerLibraries
// that it finds.
using FarLoaders = std::map<std::string, std::string>;

// The path of the glibc loader that a program names; empty if it names none.
std::string loader_of(const std::string& program);

// The files of this machine that a program needs there.
// `target` is null for a program for this machine's processor. An OpenCL driver keeps its system's C++
// library, so only a program that `loads_kernels` gets the compiler's.
std::vector<Path> libraries_to_send(const std::string& loader, const CpuTarget* target, bool loads_kernels,
                                    const FarLoaders& far);

}  // namespace fuselab
