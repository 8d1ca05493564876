#include "harness/library/runtime/example.h"

#include <fstream>
#include <iterator>
#include <mutex>

#ifndef PREFIX_WITHOUT_OPENCL
#include "harness/library/runtime/opencl_handles.h"
// It needs the version of OpenCL, which the one above sets.
#include "harness/device/worker/cache_sweep.h"
#endif

#ifndef PREFIX_TEST_VALUES
#define PREFIX_TEST_VALUES "tests/values"
#endif

namespace fuselab::library {
namespace {

// Where an example's tensors lie.
class TestDevice {
 public:
  virtual ~TestDevice() = default;
  virtual prefix_status open(const prefix_options& options, prefix_context** context) const = 0;
  virtual std::shared_ptr<void> copy_of(Bytes& content) const = 0;
  virtual void read(void* memory, Bytes& content) const = 0;
  virtual void flush_caches() = 0;
};

#ifndef PREFIX_WITHOUT_NEON
class TestCpu final : public TestDevice {
 public:
  prefix_status open(const prefix_options& options, prefix_context** context) const override {
    return prefix_open_neon(nullptr, nullptr, &options, context);
  }
  std::shared_ptr<void> copy_of(Bytes& content) const override {
    return {std::memcpy(std::aligned_alloc(256, round_up(std::ssize(content), 256)), content.data(),
                        content.size()),
            [](void* own) { std::free(own); }};
  }
  void read(void* memory, Bytes& content) const override {
    std::memcpy(content.data(), memory, content.size());
  }
  void flush_caches() override {
    swept_.resize(64 << 20, std::byte{1});
    for (std::size_t at = 0; at < swept_.size(); at += 64)
      std::ignore = +static_cast<volatile unsigned char&>(reinterpret_cast<unsigned char&>(swept_[at]));
  }

 private:
  Bytes swept_;
};
#endif

#ifndef PREFIX_WITHOUT_OPENCL
// The device of this key; or else a GPU; or else the first.
cl_device_id device_like(const std::string& key) {
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  std::multimap<int, cl_device_id> ranked;
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, 16> devices{};
    if (platform != nullptr)
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device == nullptr) break;
      const bool is_gpu =
          asked<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU;
      ranked.emplace(key.starts_with(describe(device).key()) ? 0 : is_gpu ? 1 : 2, device);
    }
  }
  if (ranked.empty()) throw std::runtime_error("there is no OpenCL device");
  return ranked.begin()->second;
}

class TestQueue final : public TestDevice {
 public:
  explicit TestQueue(cl_device_id device)
      : device_(device),
        context_(created("opening the device", clReleaseContext, clCreateContext, nullptr, 1, &device,
                         nullptr, nullptr)),
        queue_(created("making a queue", clReleaseCommandQueue, clCreateCommandQueue, context_.get(), device,
                       CL_QUEUE_PROFILING_ENABLE)) {}

  prefix_status open(const prefix_options& options, prefix_context** context) const override {
    return prefix_open_opencl(queue_.get(), &options, context);
  }
  std::shared_ptr<void> copy_of(Bytes& content) const override {
    return created("allocating a buffer", clReleaseMemObject, clCreateBuffer, context_.get(),
                   CL_MEM_COPY_HOST_PTR, content.size(), content.data());
  }
  void read(void* memory, Bytes& content) const override {
    check(clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(memory), CL_TRUE, 0, content.size(),
                              content.data(), 0, nullptr, nullptr),
          "reading a buffer");
  }
  void flush_caches() override {
    if (!sweep_) make_sweep();
    check(
        clEnqueueNDRangeKernel(queue_.get(), sweep_.get(), 1, nullptr, &items_, nullptr, 0, nullptr, nullptr),
        "emptying the caches");
  }

 private:
  void make_sweep() {
    const char* source = kCacheSweep;
    const auto program = created("reading a source", clReleaseProgram, clCreateProgramWithSource,
                                 context_.get(), 1, &source, nullptr);
    check(clBuildProgram(program.get(), 1, &device_, "", nullptr, nullptr), "building");
    sweep_ = created("looking up a kernel", clReleaseKernel, clCreateKernel, program.get(), "sweep");
    const auto bytes = [&](cl_device_info name) {
      return asked<std::int64_t>(clGetDeviceInfo, device_, name);
    };
    Bytes content(bytes_beyond_caches(bytes), std::byte{0x3c});
    items_ = content.size() / sizeof(cl_uint4);
    swept_ = copy_of(content);
    void* buffer = swept_.get();
    check(clSetKernelArg(sweep_.get(), 0, sizeof(cl_mem), &buffer), "setting an argument");
  }

  cl_device_id device_;
  Shared<cl_context> context_;
  Shared<cl_command_queue> queue_;
  Shared<cl_kernel> sweep_;
  std::shared_ptr<void> swept_;
  std::size_t items_ = 0;
};
#endif

// Devices and contexts are never released, since a driver may be gone when the program ends.
TestDevice& device_for(const Example& example) {
  static std::mutex mutex;
  static auto& devices = *new std::map<std::pair<bool, std::string>, std::unique_ptr<TestDevice>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<TestDevice>& device = devices[{example.is_opencl, example.device}];
#ifndef PREFIX_WITHOUT_OPENCL
  if (!device && example.is_opencl) device = std::make_unique<TestQueue>(device_like(example.device));
#endif
#ifndef PREFIX_WITHOUT_NEON
  if (!device && !example.is_opencl) device = std::make_unique<TestCpu>();
#endif
  return *device;
}

}  // namespace

void require_ok(prefix_status status) {
  if (status != PREFIX_OK) throw Error(status, prefix_error());
}

const prefix_context* context_for(const Example& example) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<std::tuple<TestDevice*, std::string, prefix_match>, prefix_context*>;
  const std::scoped_lock lock(mutex);
  prefix_context*& context = contexts[{&device_for(example), example.driver, example.match}];
  const prefix_range any{nullptr, HUGE_VAL, -HUGE_VAL};
  // A device that the table does not know gets the defaults.
  const char* key = example.match == PREFIX_EXACT ? example.device : example.is_opencl ? "opencl:" : "neon:";
  const prefix_options options{key,      example.driver, example.emulated, true,     true, true, true,   true,
                               HUGE_VAL, HUGE_VAL,       HUGE_VAL,         HUGE_VAL, &any, 1,    nullptr};
  if (context == nullptr) require_ok(device_for(example).open(options, &context));
  return context;
}

std::string obstacle(const Example& example) {
  prefix_choice choice{};
  const prefix_status status = example.look_up(context_for(example), &choice);
  const bool is_own_variant = status == PREFIX_OK && choice.kernel == std::string_view(example.kernel) &&
                              choice.parameters == std::string_view(example.parameters);
  if (is_own_variant) return "";
  if (example.needs_features) return "this device lacks a feature that the kernel needs";
  require_ok(status);
  const bool is_own_entry = choice.case_id == std::string_view(example.case_id) &&
                            choice.device == std::string_view(example.device);
  return choice.match == example.match && !is_own_entry ? "another entry has the same extents" : "";
}

ExampleLayer::ExampleLayer(const Example& example) : example_(example) {
  prefix_layer* layer = nullptr;
  require_ok(example.create(context_for(example), &layer));
  layer_ = {layer, prefix_destroy};
  for (std::size_t tensor = 0; tensor < example.tensors.size(); ++tensor) {
    const auto [name, use] = example.tensors[tensor];
    const prefix_tensor_info about = info(tensor);
    Bytes content(about.bytes, std::byte{0xff});
    if (about.elements > 0 && use != Use::output) {
      // The stored values repeat.
      const std::string period = stored(tensor, ".bin");
      std::string dense;
      while (std::ssize(dense) < about.elements * traits(static_cast<DType>(about.dtype - 1)).bytes)
        dense += period;
      require_ok(prefix_to_layout(layer, name, dense.data(), content.data()));
    }
    const bool shares =
        example.in_place && use == Use::output && example.tensors[tensor - 1].use != Use::output;
    memory_.push_back(shares               ? memory_.front()
                      : about.elements > 0 ? device_for(example).copy_of(content)
                                           : nullptr);
    tensors_.push_back(memory_.back().get());
  }
  if (example.pack != nullptr) require_ok(example.pack(layer, tensors_.data()));
}

void ExampleLayer::flush_caches() const { device_for(example_).flush_caches(); }

Tensor ExampleLayer::read(std::size_t tensor) const {
  const prefix_tensor_info about = info(tensor);
  if (about.elements == 0) return {};
  Bytes content(about.bytes);
  device_for(example_).read(tensors_[tensor], content);
  Tensor dense(static_cast<DType>(about.dtype - 1), about.elements);
  require_ok(prefix_from_layout(get(), example_.tensors[tensor].name, content.data(), dense.bytes.data()));
  return dense;
}

std::string ExampleLayer::stored(std::size_t tensor, const char* ending) const {
  const std::string file =
      PREFIX_TEST_VALUES "/" + example_.name + "/" + example_.tensors[tensor].name + ending;
  std::ifstream stream(file, std::ios::binary);
  std::string content(std::istreambuf_iterator<char>(stream), {});
  if (content.empty()) throw std::runtime_error("cannot read " + file);
  return content;
}

prefix_tensor_info ExampleLayer::info(std::size_t tensor) const {
  prefix_tensor_info about{};
  require_ok(prefix_describe(get(), example_.tensors[tensor].name, &about));
  return about;
}

}  // namespace fuselab::library
