// A mock of the drivers of boards and phones. It runs kernels on the real OpenCL library that it is linked
// to, and changes the answers as these variables say:
//   MOCK_NAME, MOCK_VERSION, MOCK_DRIVER, MOCK_PROFILE, MOCK_EXTENSIONS, MOCK_PLATFORM: the texts of that
//   name.
//       Only a driver with the same MOCK_VERSION takes a binary.
//   MOCK_LOCAL_MEMORY, MOCK_DISCRETE, MOCK_ROUNDS_TO_ZERO, MOCK_NO_IMAGES: if set, the device says so.
//   MOCK_NEEDS: a variable, and a word that it must hold for the device to be shown.
//   MOCK_PROFILING: "refused" for a queue, or "unavailable" for an event.
//   MOCK_WORK_ITEMS: a larger work-group gives CL_OUT_OF_RESOURCES.
//   MOCK_REFUSES: a word that the compiler refuses in a file named *.cl.
//   MOCK_RESET_AT: each process's launch of that number, and all that follow, give CL_OUT_OF_RESOURCES, as
//       after a reset. With MOCK_RESET_ONCE, only the process that makes that file is hit.
//   MOCK_GUILTY: a kernel whose launch resets the GPU for all processes, which count resets in MOCK_RESETS.
//   MOCK_CLOCK: the file of the GPU's frequency. It changes during some launches, which then take an hour.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

constexpr cl_device_info kHalfFpConfig = 0x1033;
constexpr std::size_t kStampBytes = 128;

std::string setting(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }
bool is_set(const char* name) { return std::getenv(name) != nullptr; }

// Where a clGet...Info function puts its answer.
struct Answer {
  void* value;
  std::size_t* size;

  cl_int bytes(const void* from, std::size_t count) const {
    if (value != nullptr) std::memcpy(value, from, count);
    if (size != nullptr) *size = count;
    return CL_SUCCESS;
  }
  cl_int text(const std::string& words) const { return bytes(words.c_str(), words.size() + 1); }
  template <typename Number>
  cl_int number(Number number) const {
    return bytes(&number, sizeof number);
  }
};

std::string stamp() {
  std::string version = setting("MOCK_VERSION");
  version.resize(kStampBytes);
  return version;
}

long resets() {
  struct stat file{};
  stat(setting("MOCK_RESETS").c_str(), &file);
  return file.st_size;
}

bool is_lost(cl_kernel kernel) {
  static const long resets_at_start = resets();
  static long launches = 0;
  static bool lost = false;
  std::array<char, 256> name{};
  REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  if (is_set("MOCK_GUILTY") && std::string(name.data()).starts_with(setting("MOCK_GUILTY")))
    std::ofstream(setting("MOCK_RESETS"), std::ios::app) << '.';
  if (++launches == std::atol(setting("MOCK_RESET_AT").c_str()))
    lost =
        !is_set("MOCK_RESET_ONCE") || open(setting("MOCK_RESET_ONCE").c_str(), O_CREAT | O_EXCL, 0600) >= 0;
  return lost || resets() != resets_at_start;
}

// The worker builds in a folder that links to the sources' folders.
bool sources_hold(const std::string& word) {
  glob_t files{};
  glob("*/*.cl", 0, nullptr, &files);
  std::ostringstream text;
  for (std::size_t index = 0; index < files.gl_pathc; ++index)
    text << std::ifstream(files.gl_pathv[index]).rdbuf();
  globfree(&files);
  return text.str().find(word) != std::string::npos;
}

std::string& build_log() {
  static std::string log;
  return log;
}

bool& clock_has_moved() {
  static bool moved = false;
  return moved;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): these are the API's functions.
cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, std::size_t room, void* value,
                         std::size_t* size) {
  if (name == CL_PLATFORM_NAME) return Answer{value, size}.text(setting("MOCK_PLATFORM"));
  return REAL(clGetPlatformInfo)(platform, name, room, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type /*type*/, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  std::string variable;
  std::string word;
  std::istringstream(setting("MOCK_NEEDS")) >> variable >> word;
  if (setting(variable.c_str()).find(word) == std::string::npos) return CL_DEVICE_NOT_FOUND;
  return REAL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, room, devices, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, std::size_t room, void* value,
                       std::size_t* size) {
  const Answer answer{value, size};
  switch (name) {
    case CL_DEVICE_NAME:
      return answer.text(setting("MOCK_NAME"));
    case CL_DEVICE_VERSION:
      return answer.text(setting("MOCK_VERSION"));
    case CL_DRIVER_VERSION:
      return answer.text(setting("MOCK_DRIVER"));
    case CL_DEVICE_PROFILE:
      return answer.text(setting("MOCK_PROFILE"));
    case CL_DEVICE_EXTENSIONS:
      return answer.text(setting("MOCK_EXTENSIONS"));
    case CL_DEVICE_TYPE:
      return answer.number<cl_device_type>(CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      // This keeps the copy and the emptying of caches short.
      return answer.number<cl_ulong>(8 << 20);
    case CL_DEVICE_LOCAL_MEM_TYPE:
      return answer.number<cl_uint>(is_set("MOCK_LOCAL_MEMORY") ? CL_LOCAL : CL_GLOBAL);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return answer.number<cl_bool>(is_set("MOCK_DISCRETE") ? CL_FALSE : CL_TRUE);
    case CL_DEVICE_IMAGE_SUPPORT:
      return answer.number<cl_bool>(is_set("MOCK_NO_IMAGES") ? CL_FALSE : CL_TRUE);
    case CL_DEVICE_SINGLE_FP_CONFIG:
    case kHalfFpConfig:
      return answer.number<cl_device_fp_config>(CL_FP_ROUND_TO_ZERO |
                                                (is_set("MOCK_ROUNDS_TO_ZERO") ? 0 : CL_FP_ROUND_TO_NEAREST));
    default:
      return REAL(clGetDeviceInfo)(device, name, room, value, size);
  }
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* code) {
  if (setting("MOCK_PROFILING") != "refused" || (properties & CL_QUEUE_PROFILING_ENABLE) == 0)
    return REAL(clCreateCommandQueue)(context, device, properties, code);
  *code = CL_INVALID_QUEUE_PROPERTIES;
  return nullptr;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, std::size_t room, void* value,
                               std::size_t* size) {
  if (setting("MOCK_PROFILING") == "unavailable") return CL_PROFILING_INFO_NOT_AVAILABLE;
  const cl_int code = REAL(clGetEventProfilingInfo)(event, name, room, value, size);
  if (name == CL_PROFILING_COMMAND_END && clock_has_moved())
    *static_cast<cl_ulong*>(value) += 3'600'000'000'000;
  return code;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const std::size_t* offset, const std::size_t* global, const std::size_t* local,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
  std::size_t items = 1;
  for (cl_uint axis = 0; local != nullptr && axis < rank; ++axis) items *= local[axis];
  if (is_lost(kernel) || (is_set("MOCK_WORK_ITEMS") && items > std::stoul(setting("MOCK_WORK_ITEMS"))))
    return CL_OUT_OF_RESOURCES;
  // The harness's own launches have no local size of 8.
  static int launches = 0;
  clock_has_moved() = is_set("MOCK_CLOCK") && items == 8 && ++launches % 3 == 0;
  if (clock_has_moved())
    std::ofstream(setting("MOCK_CLOCK")) << (launches % 2 == 0 ? 300'000'000 : 600'000'000);
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, wait_list, event);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* data) {
  const std::string word = setting("MOCK_REFUSES");
  const bool refuses = !word.empty() && *options != '\0' && sources_hold(word);
  build_log() = refuses ? "kernel.cl:1:1: error: the type '" + word + "' is not supported" : "";
  return refuses ? CL_BUILD_PROGRAM_FAILURE
                 : REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name,
                             std::size_t room, void* value, std::size_t* size) {
  if (name == CL_PROGRAM_BUILD_LOG && !build_log().empty()) return Answer{value, size}.text(build_log());
  return REAL(clGetProgramBuildInfo)(program, device, name, room, value, size);
}

// A binary is the stamp, and then the real one.
cl_int clGetProgramInfo(cl_program program, cl_program_info name, std::size_t room, void* value,
                        std::size_t* size) {
  if (name == CL_PROGRAM_BINARIES) {
    char* binary = *static_cast<char**>(value);
    binary += stamp().copy(binary, kStampBytes);
    return REAL(clGetProgramInfo)(program, name, room, static_cast<void*>(&binary), size);
  }
  const cl_int code = REAL(clGetProgramInfo)(program, name, room, value, size);
  if (name == CL_PROGRAM_BINARY_SIZES) *static_cast<std::size_t*>(value) += kStampBytes;
  return code;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const std::size_t* sizes, const unsigned char** binaries, cl_int* status,
                                     cl_int* code) {
  if (std::memcmp(*binaries, stamp().data(), kStampBytes) != 0) {
    *code = CL_INVALID_BINARY;
    return nullptr;
  }
  const std::size_t size = *sizes - kStampBytes;
  const unsigned char* binary = *binaries + kStampBytes;
  return REAL(clCreateProgramWithBinary)(context, count, devices, &size, &binary, status, code);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
