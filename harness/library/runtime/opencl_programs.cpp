#include "harness/library/runtime/opencl_programs.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

namespace fuselab::library {
namespace {

// FNV-1a, since std::hash has 32 bits on some systems.
std::string digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return std::to_string(hash);
}

// A cache that cannot be written only costs time.
void save(cl_program program, const std::string& file) {
  std::string binary(asked<std::size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), 0);
  char* data = binary.data();
  if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr) != CL_SUCCESS) return;
  std::string temporary = file + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  close(descriptor);
  const bool is_written = (std::ofstream(temporary, std::ios::binary) << digest(binary) << '\n'
                                                                      << binary << std::flush)
                              .good();
  if (!is_written || std::rename(temporary.c_str(), file.c_str()) != 0) std::remove(temporary.c_str());
}

}  // namespace

cl_program Programs::get(const Plan& plan) {
  std::unique_lock of_all(mutex_);
  Slot& slot = slots_[{plan.source.data(), plan.macros, plan.options}];
  of_all.unlock();
  const std::scoped_lock lock(slot.mutex);
  if (slot.program) return slot.program.get();
  const std::string source = plan.macros + std::string(plan.source);
  const std::string file = folder_ + "/prefix_" + digest(identity_ + "\n" + plan.options + "\n" + source);
  if (!folder_.empty()) slot.program = from_file(file);
  if (slot.program) return slot.program.get();
  slot.program = from_source(source, plan.options);
  if (!folder_.empty()) save(slot.program.get(), file);
  return slot.program.get();
}

Shared<cl_program> Programs::from_source(const std::string& source, const char* options) const {
  const char* text = source.c_str();
  auto program =
      created("reading a source", clReleaseProgram, clCreateProgramWithSource, context_, 1, &text, nullptr);
  if (const cl_int code = clBuildProgram(program.get(), 1, &device_, options, nullptr, nullptr);
      code != CL_SUCCESS) {
    throw Error(PREFIX_BUILD_FAILED,
                "the build failed with error " + std::to_string(code) + "\n" +
                    asked<std::string>(clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  return program;
}

Shared<cl_program> Programs::from_file(const std::string& file) const {
  std::ifstream stream(file, std::ios::binary);
  std::string stated;
  std::getline(stream, stated);
  const std::string binary(std::istreambuf_iterator<char>(stream), {});
  // A driver may crash on a damaged binary.
  if (stated != digest(binary)) return nullptr;
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  cl_program handle = clCreateProgramWithBinary(context_, 1, &device_, &size, &data, nullptr, nullptr);
  if (handle == nullptr) return nullptr;
  const Shared<cl_program> program(handle, clReleaseProgram);
  return clBuildProgram(handle, 1, &device_, "", nullptr, nullptr) == CL_SUCCESS ? program : nullptr;
}

}  // namespace fuselab::library
