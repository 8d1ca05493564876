#pragma once

#include "harness/device/compile/program_text.h"
#include "harness/spec/cpu_target.h"
#include "harness/support/process.h"

namespace fuselab {

// A compiler for CPU kernels, which runs on this machine.
class Compiler {
 public:
  // An empty name is the native or the cross g++. Throws DeviceError.
  static const Compiler& named(const std::string& cxx, const CpuTarget& target);
  // Those that would build the kernel, for each of its targets that has one. Throws DeviceError if none has.
  static std::vector<const Compiler*> all_for(const Manifest& kernel, const std::string& cxx);
  Compiler(std::string program, const CpuTarget& target);

  // This one, or Clang in place of a default g++ that is too old for the kernel. Throws DeviceError.
  const Compiler& for_kernel(const Manifest& kernel) const;
  // The Clang that stands in for this one on SME kernels, if it needs one and there is one.
  const Compiler* stand_in() const;

  std::string version() const { return banner_.substr(0, banner_.find('\n')); }
  // Changes with the compiler's version, its own flags, and the names in its include folders.
  const std::string& identity() const { return identity_; }
  bool is_clang() const { return banner_.find("clang") != std::string::npos; }

  // The compiler with the kernel's flags and include folders. `first` goes before the kernel's flags.
  Names command(const Manifest& kernel, const Names& first = {}, const Path& unit = {}) const;
  // What must be linked with the kernel besides its own files.
  Names support_files(const Manifest& kernel) const;
  // Whether the file is one of the compiler's own headers or libraries.
  bool owns(const Path& file) const;
  // Whether something in the folder could take the place of a header that the compiler's own include.
  bool is_shadowed_by(const Path& folder) const;

 private:
  // GCC knows SME from release 14 on, and its assembler for longer.
  bool lacks_sme() const { return !is_clang() && major_version_ < 14; }
  Names architecture_flags(const Manifest& kernel) const;

  const CpuTarget& target_;
  Names start_;
  std::string banner_;
  int major_version_ = 0;
  std::string identity_;
  std::vector<Path> folders_;
  std::set<Path> header_names_;
};

// Assembly that exports each entry's address; with a prefix, that of the function whose name has it in front.
std::string entry_addresses(const Names& entries, std::string_view prefix = "");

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
