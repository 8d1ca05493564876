#pragma once

#include <functional>
#include <memory>

#include "harness/library/runtime/plan.h"

namespace fuselab::library {

// A layer's kernels, ready to launch. One thread uses it at a time.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual void prepare(std::span<void* const> memory) = 0;
  virtual void run(std::span<void* const> memory) = 0;
  // Of the last run.
  virtual std::int64_t nanoseconds() = 0;
};

// A back end, which any thread may use.
class Device {
 public:
  virtual ~Device() = default;

  virtual bool has(const std::string& feature) const = 0;
  // `content` may be null.
  virtual std::shared_ptr<void> allocate(std::size_t bytes, void* content) const = 0;
  // Refuses what cannot be the tensor's memory, as far as the back end can tell.
  virtual void inspect(const char* tensor, void* memory, std::size_t bytes, DType dtype) const = 0;
  // The arguments outlive the launcher.
  virtual std::unique_ptr<Launcher> load(const Plan& plan, const Values& values) = 0;

  // As `fuselab devices` prints them; empty if they are not known.
  std::string key;
  std::string driver;
};

// What the C functions are made of. Each but `guarded` throws Error.
prefix_status guarded(const std::function<void()>& work) noexcept;
void open(std::shared_ptr<Device> device, const std::vector<Row>& rows, const prefix_options* options,
          prefix_context** context);
void look_up(const prefix_context* context, const Request& request, prefix_choice* choice);
void create(const prefix_context* context, Request request, prefix_layer** layer);
// These take the memory of the operator's constants, and of its other tensors.
void pack(prefix_layer* layer, const OperatorNames& op, std::initializer_list<const void*> memory);
void run(prefix_layer* layer, const OperatorNames& op, std::initializer_list<const void*> memory);

template <typename Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) refuse(name + std::string(" is null"));
  return *pointer;
}

}  // namespace fuselab::library
