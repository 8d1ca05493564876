#pragma once

#include "harness/device/compile/program_text.h"
#include "harness/spec/cpu_target.h"
#include "harness/support/process.h"

namespace fuselab {

// A compiler for CPU kernels, which runs on this machine.
class Compiler {
 public:
  // An empty name is the native or the cross g++. Throws DeviceError.
  static const Compiler& named(const std::string& cxx, Backend backend);
  Compiler(std::string program, const CpuTarget& target);

  std::string version() const { return banner_.substr(0, banner_.find('\n')); }
  // Changes with the compiler's version, its own flags, and the names in its include folders.
  const std::string& identity() const { return identity_; }
  bool is_clang() const { return banner_.find("clang") != std::string::npos; }

  // The compiler with the kernel's flags and include folders. `first` goes before the kernel's flags.
  Names command(const Manifest& kernel, const Names& first = {}, const Path& unit = {}) const;
  // Whether the file is one of the compiler's own headers or libraries.
  bool owns(const Path& file) const;
  // Whether something in the folder could take the place of a header that the compiler's own include.
  bool is_shadowed_by(const Path& folder) const;

 private:
  const CpuTarget& target_;
  Names start_;
  std::string banner_;
  std::string identity_;
  std::vector<Path> folders_;
  std::set<Path> header_names_;
};

// A temporary folder for a compiler's files. Whatever is wrong with it is a DeviceError.
class BuildFolder {
 public:
  BuildFolder();

  Path operator/(const Path& name) const { return folder_.path() / name; }
  Path write(const Path& name, std::string_view text) const;
  // Throws DeviceError if the program cannot start.
  Finished run(Names command, const Names& more, double timeout_seconds) const;
  // The files outside this folder that a compiler, an assembler or a linker has listed in `name`.
  std::vector<Path> listed_in(const Path& name) const;

 private:
  TemporaryFolder folder_;
};

}  // namespace fuselab
