// Runs kernels on the caller's OpenCL queue.
#include "harness/library/runtime/device.h"
#include "harness/library/runtime/opencl_programs.h"
#include "harness/spec/work_split.h"

namespace fuselab::library {
namespace {

Shared<cl_mem> new_buffer(cl_context context, std::size_t bytes, void* content) {
  return created("allocating a buffer", clReleaseMemObject, clCreateBuffer, context,
                 CL_MEM_READ_WRITE | (content != nullptr ? CL_MEM_COPY_HOST_PTR : 0),
                 std::max<std::size_t>(bytes, 1), content);
}

// A buffer as an image argument. An image of two dimensions is a copy, which may be larger than the buffer.
class ImageArgument {
 public:
  ImageArgument(cl_command_queue queue, cl_context context, const ArgumentPlan& plan,
                std::size_t buffer_bytes)
      : queue_(queue),
        context_(context),
        region_{static_cast<std::size_t>(plan.width), static_cast<std::size_t>(plan.height), 1} {
    static const std::map<std::string_view, cl_channel_type> types{
        {"float", CL_FLOAT},      {"half", CL_HALF_FLOAT},    {"uchar", CL_UNSIGNED_INT8},
        {"char", CL_SIGNED_INT8}, {"short", CL_SIGNED_INT16}, {"ushort", CL_UNSIGNED_INT16},
        {"int", CL_SIGNED_INT32}, {"uint", CL_UNSIGNED_INT32}};
    const cl_channel_order order = plan.channels == 1 ? CL_R : plan.channels == 2 ? CL_RG : CL_RGBA;
    format_ = {order, types.at(plan.channel_type)};
    if (is_view()) return;
    make(nullptr);
    const std::size_t bytes =
        region_[0] * region_[1] * plan.channels * find_scalar_type(plan.channel_type).first->bytes;
    shared_bytes_ = std::min(bytes, buffer_bytes);
    if (bytes > buffer_bytes) whole_ = new_buffer(context, bytes, nullptr);
  }

  cl_mem from(cl_mem buffer) {
    if (is_view()) return make(buffer);
    if (whole_) copy(buffer, whole_.get());
    check(clEnqueueCopyBufferToImage(queue_, whole_ ? whole_.get() : buffer, image_.get(), 0, kOrigin.data(),
                                     region_.data(), 0, nullptr, nullptr),
          "filling an image");
    return image_.get();
  }

  void write_back(cl_mem buffer) const {
    if (is_view()) return;
    check(clEnqueueCopyImageToBuffer(queue_, image_.get(), whole_ ? whole_.get() : buffer, kOrigin.data(),
                                     region_.data(), 0, 0, nullptr, nullptr),
          "reading an image");
    if (whole_) copy(whole_.get(), buffer);
  }

 private:
  static constexpr std::array<std::size_t, 3> kOrigin{};

  bool is_view() const { return region_[1] == 0; }

  cl_mem make(cl_mem buffer) {
    cl_image_desc description{};
    description.image_type = is_view() ? CL_MEM_OBJECT_IMAGE1D_BUFFER : CL_MEM_OBJECT_IMAGE2D;
    description.image_width = region_[0];
    description.image_height = region_[1];
    description.buffer = buffer;
    // A view has the access of its buffer.
    image_ = created("making an image", clReleaseMemObject, clCreateImage, context_,
                     is_view() ? 0 : CL_MEM_READ_WRITE, &format_, &description, nullptr);
    return image_.get();
  }

  void copy(cl_mem source, cl_mem target) const {
    check(clEnqueueCopyBuffer(queue_, source, target, 0, 0, shared_bytes_, 0, nullptr, nullptr),
          "copying a buffer");
  }

  cl_command_queue queue_;
  cl_context context_;
  std::array<std::size_t, 3> region_;
  cl_image_format format_{};
  Shared<cl_mem> image_;
  Shared<cl_mem> whole_;
  std::size_t shared_bytes_ = 0;
};

// A call has a kernel object of its own, since two threads cannot set the arguments of one.
class OpenClCall {
 public:
  OpenClCall(cl_command_queue queue, cl_context context, cl_program program, const Plan& plan,
             const CallPlan& call, const OperatorNames& op)
      : queue_(queue),
        call_(call),
        op_(op),
        kernel_(created("looking up a kernel", clReleaseKernel, clCreateKernel, program, call.entry)) {
    Shape global(call.global.begin(), call.global.end());
    Shape local(call.local.begin(), call.local.end());
    fit_work_groups(global, local);
    global_.assign(global.begin(), global.end());
    local_.assign(local.begin(), local.end());
    for (cl_uint index = 0; index < call.arguments.size(); ++index) {
      const ArgumentPlan& argument = call.arguments[index];
      if (argument.kind == ArgumentKind::structure) set(index, argument.bytes.size(), argument.bytes.data());
      if (argument.kind == ArgumentKind::local) set(index, std::max<std::size_t>(argument.width, 1), nullptr);
      if (argument.kind != ArgumentKind::image) continue;
      const std::size_t memory = argument.memory;
      images_.try_emplace(index, queue, context, argument,
                          memory < plan.tensors.size() ? plan.tensors[memory].bytes
                                                       : plan.scratch[memory - plan.tensors.size()]);
    }
  }

  // Gives no event if there is no work.
  Shared<cl_event> enqueue(std::span<void* const> memory, bool with_event) {
    if (std::ranges::count(global_, 0) > 0) return nullptr;
    const auto buffer_of = [&](cl_uint index) {
      const int position = call_.arguments[index].memory;
      return position >= 0 ? static_cast<cl_mem>(memory[position]) : nullptr;
    };
    for (cl_uint index = 0; index < call_.arguments.size(); ++index) {
      const ArgumentKind kind = call_.arguments[index].kind;
      if (kind != ArgumentKind::pointer && kind != ArgumentKind::image) continue;
      cl_mem value =
          kind == ArgumentKind::image ? images_.at(index).from(buffer_of(index)) : buffer_of(index);
      set(index, sizeof(cl_mem), &value);
    }
    cl_event event = nullptr;
    check(clEnqueueNDRangeKernel(queue_, kernel_.get(), global_.size(), nullptr, global_.data(),
                                 local_.empty() ? nullptr : local_.data(), 0, nullptr,
                                 with_event ? &event : nullptr),
          "launching a kernel");
    Shared<cl_event> launched = with_event ? Shared<cl_event>(event, clReleaseEvent) : nullptr;
    for (const auto& [index, image] : images_) {
      if (is_written(index)) image.write_back(buffer_of(index));
    }
    return launched;
  }

 private:
  void set(cl_uint index, std::size_t size, const void* value) const {
    check(clSetKernelArg(kernel_.get(), index, size, value), "setting an argument");
  }

  bool is_written(cl_uint index) const {
    return std::cmp_greater_equal(call_.arguments[index].memory, op_.first_output());
  }

  cl_command_queue queue_;
  const CallPlan& call_;
  const OperatorNames& op_;
  Shared<cl_kernel> kernel_;
  std::vector<std::size_t> global_;
  std::vector<std::size_t> local_;
  std::map<cl_uint, ImageArgument> images_;
};

class OpenClLauncher final : public Launcher {
 public:
  void prepare(std::span<void* const> memory) override {
    for (OpenClCall& call : prepare_calls) call.enqueue(memory, false);
  }

  void run(std::span<void* const> memory) override {
    events_.clear();
    for (OpenClCall& call : steps) events_.push_back(call.enqueue(memory, has_profiling));
  }

  std::int64_t nanoseconds() override {
    if (!has_profiling || events_.empty())
      refuse(has_profiling ? "the layer has not run" : "the queue has no profiling");
    std::int64_t total = 0;
    for (const Shared<cl_event>& own : events_) {
      cl_event event = own.get();
      if (event == nullptr) continue;
      check(clWaitForEvents(1, &event), "running a kernel");
      total += asked<cl_long>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END) -
               asked<cl_long>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
    }
    return total;
  }

  bool has_profiling = false;
  std::vector<OpenClCall> prepare_calls;
  std::vector<OpenClCall> steps;

 private:
  std::vector<Shared<cl_event>> events_;
};

class OpenClDevice final : public Device {
 public:
  OpenClDevice(cl_command_queue queue, const char* cache_folder)
      : context_(asked<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT)),
        id_(asked<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE)),
        properties_(asked<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES)) {
    if ((properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      refuse("the queue must run its commands in order");
    check(clRetainCommandQueue(queue), "keeping the queue");
    queue_ = {queue, clReleaseCommandQueue};
    const Description about = describe(id_);
    key = about.key();
    driver = about.driver;
    features_ = about.features;
    programs_.emplace(context_, id_, cache_folder != nullptr ? cache_folder : "",
                      key + driver + about.version);
  }

  bool has(const std::string& feature) const override { return std::ranges::count(features_, feature) > 0; }

  std::shared_ptr<void> allocate(std::size_t bytes, void* content) const override {
    return new_buffer(context_, bytes, content);
  }

  void inspect(const char* tensor, void* memory, std::size_t bytes, DType /*dtype*/) const override {
    const auto size = asked<std::size_t>(clGetMemObjectInfo, static_cast<cl_mem>(memory), CL_MEM_SIZE);
    if (size < bytes)
      refuse(tensor +
             (" needs " + std::to_string(bytes) + " bytes, and its buffer has " + std::to_string(size)));
  }

  std::unique_ptr<Launcher> load(const Plan& plan, const Values& values) override {
    cl_program program = programs_->get(plan);
    auto launcher = std::make_unique<OpenClLauncher>();
    launcher->has_profiling = (properties_ & CL_QUEUE_PROFILING_ENABLE) != 0;
    for (const CallPlan& call : plan.prepare)
      launcher->prepare_calls.emplace_back(queue_.get(), context_, program, plan, call, *values.request->op);
    for (const CallPlan& call : plan.steps)
      launcher->steps.emplace_back(queue_.get(), context_, program, plan, call, *values.request->op);
    return launcher;
  }

 private:
  // The queue keeps the context alive.
  cl_context context_;
  cl_device_id id_;
  cl_command_queue_properties properties_;
  Shared<cl_command_queue> queue_;
  std::vector<std::string> features_;
  std::optional<Programs> programs_;
};

}  // namespace

extern "C" prefix_status prefix_open_opencl(void* queue, const prefix_options* options,
                                            prefix_context** context) {
  return guarded([&] {
    if (queue == nullptr) refuse("queue is null");
    open(std::make_shared<OpenClDevice>(static_cast<cl_command_queue>(queue),
                                        options != nullptr ? options->cache_folder : nullptr),
         opencl_rows(), options, context);
  });
}

}  // namespace fuselab::library
