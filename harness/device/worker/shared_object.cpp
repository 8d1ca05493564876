#include "harness/device/worker/shared_object.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace fuselab::worker {
namespace {

// Writes the object, and does with it what the loader will.
bool can_hold_code(int file, const std::string& path, const Bytes& binary) {
  if (write(file, binary.data(), binary.size()) != std::ssize(binary)) return false;
  const int again = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* code = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, again, 0);
  close(again);
  return code != MAP_FAILED && munmap(code, 1) == 0;
}

void* open_or_refuse(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(path.c_str());
  if (library == nullptr) throw Refusal(protocol::Refusal::build_failed, dlerror());
  return library;
}

}  // namespace

void* open_shared_object(const Bytes& binary) {
  // Android's C library has no memfd_create before API 30. The descriptor stays open, since the loader tells
  // libraries apart by their path.
  const auto memory = static_cast<int>(syscall(SYS_memfd_create, "kernel", MFD_CLOEXEC));
  std::string path = "/proc/self/fd/" + std::to_string(memory);
  if (can_hold_code(memory, path, binary)) return open_or_refuse(path);
  close(memory);

  // An old Linux has no files in memory, and a security policy may forbid opening or running one.
  const char* named = std::getenv("TMPDIR");
  const std::string folder = named != nullptr ? named : "/tmp";
  path = folder + "/fuselab-kernel-XXXXXX";
  const int file = mkstemp(path.data());
  const bool is_written = can_hold_code(file, path, binary);
  close(file);
  if (is_written) return open_or_refuse(path);
  unlink(path.c_str());
  throw std::runtime_error("this system runs code neither from memory nor from a file in " + folder +
                           "; set TMPDIR to a folder that allows it");
}

void* entry_address(void* library, const std::string& entry) {
  const void* address = dlsym(library, (protocol::kAddressPrefix + entry).c_str());
  if (address == nullptr) throw std::runtime_error("the program has no entry " + entry);
  return *static_cast<void* const*>(address);
}

}  // namespace fuselab::worker
