#include "harness/device/worker/opencl_program.h"

#include "harness/device/protocol/signature.h"

namespace fuselab::worker {
namespace {

std::string parameter_letter(cl_kernel kernel, cl_uint index) {
  const auto type =
      query<std::string>(FUSELAB_CL(clGetKernelArgInfo), kernel, index, CL_KERNEL_ARG_TYPE_NAME);
  const auto space =
      query<cl_uint>(FUSELAB_CL(clGetKernelArgInfo), kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  if (type.find("image2d_t") != std::string::npos) return {signature::kImage};
  if (type.find("image1d_buffer_t") != std::string::npos) return {signature::kBufferImage};
  if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) return {signature::kLocal};
  if (type.ends_with('*')) return {signature::kPointer};
  if (const auto [scalar, lanes] = find_scalar_type(type.substr(type.starts_with("unsigned ") ? 9 : 0));
      scalar != nullptr)
    return scalar->letter + (lanes > 1 ? std::to_string(lanes) : "");
  if (type.starts_with("struct ") || type.starts_with("union ")) return {signature::kStruct};
  return {type == "sampler_t" ? signature::kOther : signature::kUnknown};
}

}  // namespace

OpenClProgram::OpenClProgram(const Queue& queue, const std::string& source, const std::string& options) {
  const char* text = source.c_str();
  program_ = create("reading the source", FUSELAB_CL(clCreateProgramWithSource), queue.context.get(), 1,
                    &text, nullptr);
  build(queue, options);
}

OpenClProgram::OpenClProgram(const Queue& queue, const Bytes& binary) {
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  program_ = create("loading a program", FUSELAB_CL(clCreateProgramWithBinary), queue.context.get(), 1,
                    &queue.device, &size, &data, nullptr);
  build(queue, "");
}

void OpenClProgram::build(const Queue& queue, const std::string& options) {
  const cl_int code =
      FUSELAB_CL(clBuildProgram)(program_.get(), 1, &queue.device, options.c_str(), nullptr, nullptr);
  if (code == CL_SUCCESS) return;
  auto log = query<std::string>(FUSELAB_CL(clGetProgramBuildInfo), program_.get(), queue.device,
                                CL_PROGRAM_BUILD_LOG);
  if (code == CL_INVALID_BUILD_OPTIONS) log += "\nthe compiler does not take the options " + options;
  throw Refusal(protocol::Refusal::build_failed,
                log.empty() ? "the build failed with error " + std::to_string(code) : log);
}

cl_kernel OpenClProgram::kernel(const std::string& entry) {
  Owned<cl_kernel>& kernel = kernels_[entry];
  if (!kernel)
    kernel = create("looking up the kernel", FUSELAB_CL(clCreateKernel), program_.get(), entry.c_str());
  return kernel.get();
}

std::string OpenClProgram::signature(const std::string& entry) {
  const std::string names =
      ";" + query<std::string>(FUSELAB_CL(clGetProgramInfo), program_.get(), CL_PROGRAM_KERNEL_NAMES) + ";";
  if (names.find(";" + entry + ";") == std::string::npos) return std::string(signature::kMissing);
  std::string letters;
  const auto count = query<cl_uint>(FUSELAB_CL(clGetKernelInfo), kernel(entry), CL_KERNEL_NUM_ARGS);
  for (cl_uint index = 0; index < count; ++index) letters += parameter_letter(kernel(entry), index);
  return letters;
}

Bytes OpenClProgram::binary() const {
  Bytes bytes(query<std::size_t>(FUSELAB_CL(clGetProgramInfo), program_.get(), CL_PROGRAM_BINARY_SIZES));
  std::byte* data = bytes.data();
  check(FUSELAB_CL(clGetProgramInfo)(program_.get(), CL_PROGRAM_BINARIES, sizeof data, &data, nullptr),
        "fetching the binary");
  return bytes;
}

void check_limits(const Queue& queue, cl_kernel kernel, const Shape& local) {
  const auto refuse_above = [](std::int64_t needed, std::size_t limit, const std::string& what) {
    if (static_cast<std::size_t>(needed) <= limit) return;
    throw Refusal(
        protocol::Refusal::beyond_limits,
        what + " of " + std::to_string(needed) + " is past this device's limit of " + std::to_string(limit));
  };
  const auto of_kernel = [&]<typename Value>(Value, cl_kernel_work_group_info name) {
    return query<Value>(FUSELAB_CL(clGetKernelWorkGroupInfo), kernel, queue.device, name);
  };
  refuse_above(of_kernel(cl_long{}, CL_KERNEL_LOCAL_MEM_SIZE),
               device_info<cl_ulong>(queue.device, CL_DEVICE_LOCAL_MEM_SIZE), "a local memory size");
  if (local.empty()) return;
  using Sizes = std::array<std::size_t, 3>;
  const auto most = device_info<Sizes>(queue.device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const Sizes required = of_kernel(Sizes{}, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  refuse_above(element_count(local), of_kernel(std::size_t{}, CL_KERNEL_WORK_GROUP_SIZE),
               "a work-group size");
  for (std::size_t dimension = 0; dimension < required.size(); ++dimension) {
    const std::int64_t size = dimension < local.size() ? local[dimension] : 1;
    refuse_above(size, most.at(dimension), "a local size");
    if (required.at(dimension) != 0 && required.at(dimension) != static_cast<std::size_t>(size)) {
      throw Refusal(protocol::Refusal::beyond_limits,
                    "the local size is not the kernel's reqd_work_group_size");
    }
  }
}

}  // namespace fuselab::worker
