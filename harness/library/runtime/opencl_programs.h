#pragma once

#include <mutex>

#include "harness/library/runtime/opencl_handles.h"

namespace fuselab::library {

// Builds each program once, and with a folder keeps it for later processes. Any thread may ask.
class Programs {
 public:
  // `identity` changes with the device and its driver.
  Programs(cl_context context, cl_device_id device, std::string folder, std::string identity)
      : context_(context), device_(device), folder_(std::move(folder)), identity_(std::move(identity)) {}

  cl_program get(const Plan& plan);

 private:
  struct Slot {
    std::mutex mutex;
    Shared<cl_program> program;
  };

  Shared<cl_program> from_source(const std::string& source, const char* options) const;
  // Null if the file is missing or damaged.
  Shared<cl_program> from_file(const std::string& file) const;

  cl_context context_;
  cl_device_id device_;
  std::string folder_;
  std::string identity_;
  std::mutex mutex_;
  std::map<std::tuple<const char*, std::string, std::string>, Slot> slots_;
};

}  // namespace fuselab::library
