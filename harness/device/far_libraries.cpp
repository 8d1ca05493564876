#include "harness/device/far_libraries.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "harness/support/process.h"

namespace fuselab {
namespace {

// These call each other's private functions, so none of them may come from another release.
constexpr std::array kGlibcLibraries{"libc.so.6",       "libm.so.6",    "libmvec.so.1",
                                     "libpthread.so.0", "libdl.so.2",   "librt.so.1",
                                     "libresolv.so.2",  "libutil.so.1", "libanl.so.1"};

// Empty if this machine has no such library.
Path local_library(const CpuTarget* target, const std::string& name) {
  Path file;
  if (target == nullptr || target == native_target(this_machine())) {
    Dl_info own_libc{};
    dladdr(gnu_get_libc_version(), &own_libc);
    file = Path(own_libc.dli_fname).replace_filename(name);
  } else {
    file = trim(run_program({{std::string(target->cross_compiler), "-print-file-name=" + name}}, 60).output);
  }
  return file.is_absolute() && std::filesystem::exists(file) ? file : Path();
}

// A loader and `ld.so --version` both hold "release version 2.N". Before 2.33 neither does, which gives 0.
int release_in(const std::string& text) {
  constexpr std::string_view kWords = "release version 2.";
  const std::size_t at = text.find(kWords);
  return at == std::string::npos ? 0 : std::atoi(text.c_str() + at + kWords.size());
}

}  // namespace

std::string loader_of(const std::string& program) {
  // The linker puts the path right behind the program's headers.
  const std::string start = program.substr(0, 4096);
  const std::size_t name = start.find("/ld-linux");
  const std::size_t path = name == std::string::npos ? name : start.rfind("/lib", name);
  return path == std::string::npos ? "" : start.substr(path, start.find('\0', path) - path);
}

std::vector<Path> libraries_to_send(const std::string& loader, const CpuTarget* target, bool loads_kernels,
                                    const FarLoaders& far) {
  if (loader.empty()) return {};
  Path own_loader = local_library(target, Path(loader).filename());
  if (own_loader.empty()) own_loader = loader;
  const auto theirs = far.find(loader);
  const bool sends_glibc =
      theirs == far.end() || release_in(theirs->second) < release_in(read_file(own_loader));
  std::vector<Path> files;
  if (sends_glibc) {
    files.push_back(own_loader);
    for (const char* name : kGlibcLibraries) files.push_back(local_library(target, name));
  }
  for (const char* name : kCompilerLibraries) {
    if (loads_kernels && (sends_glibc || theirs->second.find(name) == std::string::npos))
      files.push_back(local_library(target, name));
  }
  std::erase(files, Path());
  return files;
}

}  // namespace fuselab
