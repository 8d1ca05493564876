// Builds programs for the first OpenCL device, and launches nothing. Each line of the input is
//   NAME <tab> FILE <tab> OPTIONS
// NAME.cl is built with the options, and its binary goes to FILE. Without options, FILE is SPIR-V to build.
// The report goes to standard error, so that it stays in order with the compiler's own.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

void save_binary(cl_program program, const std::string& path) {
  std::size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* data = binary.data();
  clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, static_cast<void*>(&data), nullptr);
  std::ofstream(path, std::ios::binary) << binary;
}

void report_kernels(cl_program program, cl_device_id device) {
  std::array<cl_kernel, 16> kernels{};
  cl_uint count = 0;
  clCreateKernelsInProgram(program, kernels.size(), kernels.data(), &count);
  for (cl_uint index = 0; index < count; ++index) {
    std::array<char, 256> name{};
    std::size_t work_items = 0;
    cl_ulong private_bytes = 0;
    cl_kernel kernel = kernels.at(index);
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof work_items, &work_items,
                             nullptr);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_PRIVATE_MEM_SIZE, sizeof private_bytes, &private_bytes,
                             nullptr);
    std::cerr << "kernel " << name.data() << ' ' << work_items << ' ' << private_bytes << '\n';
    clReleaseKernel(kernel);
  }
}

}  // namespace

// Mesa waits on a fence after it has uploaded a kernel's constant table, and the shim for Mali makes none.
// NOLINTNEXTLINE(readability-identifier-naming): this hides libdrm's function.
extern "C" int drmSyncobjExportSyncFile(int device, unsigned /*handle*/, int* fence) {
  *fence = dup(device);
  return 0;
}

int main() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) return 1;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  for (std::string name, file, options;
       std::getline(std::getline(std::getline(std::cin, name, '\t'), file, '\t'), options);) {
    std::cerr << "program " << name << '\n';
    const std::string input = contents(options.empty() ? file : name + ".cl");
    const char* text = input.c_str();
    cl_program program = options.empty() ? clCreateProgramWithIL(context, text, input.size(), nullptr)
                                         : clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    if (clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr) == CL_SUCCESS) {
      if (!options.empty()) save_binary(program, file);
      report_kernels(program, device);
    } else {
      std::vector<char> log(1 << 20);
      clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
      std::cerr << log.data() << '\n';
    }
    clReleaseProgram(program);
  }
}
