#include "harness/device/worker/opencl_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/device/worker/opencl_api.h"

namespace fuselab::worker {
namespace {

class OpenClLibrary {
 public:
  explicit OpenClLibrary(void* handle) : handle_(handle) {
    // The libraries for Pixel phones and for cars hand their functions out, once they are switched on.
    if (void* enable = dlsym(handle, "enableOpenCL")) {
      reinterpret_cast<void (*)()>(enable)();
      load_pointer_ = reinterpret_cast<decltype(load_pointer_)>(dlsym(handle, "loadOpenCLPointer"));
    }
  }

  void* symbol(const char* name) const {
    // Oclgrind is preloaded, and comes before any library.
    if (void* preloaded = dlsym(RTLD_DEFAULT, name)) return preloaded;
    return load_pointer_ != nullptr ? load_pointer_(name) : dlsym(handle_, name);
  }

  bool has_device(cl_device_type type) const {
    auto* const platforms = reinterpret_cast<decltype(&clGetPlatformIDs)>(symbol("clGetPlatformIDs"));
    auto* const devices = reinterpret_cast<decltype(&clGetDeviceIDs)>(symbol("clGetDeviceIDs"));
    if (platforms == nullptr || devices == nullptr) return false;
    return std::ranges::any_of(enumerate<cl_platform_id>(platforms), [&](cl_platform_id platform) {
      return !enumerate<cl_device_id>(devices, platform, type).empty();
    });
  }

 private:
  void* handle_;
  void* (*load_pointer_)(const char*) = nullptr;
};

// The ICD loader comes first. Boards and phones may have only their vendor's library.
std::vector<std::string> library_names() {
  std::vector<std::string> names{"libOpenCL.so.1",  "libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
                                 "libGLES_mali.so", "libmali.so",   "libmali.so.1"};
  const std::string lib = sizeof(void*) == 8 ? "/lib64" : "/lib";
  for (const char* partition : {"/vendor", "/system/vendor", "/system"}) {
    for (const char* file : {"/libOpenCL.so", "/egl/libGLES_mali.so"})
      names.push_back(partition + lib + file);
  }
  return names;
}

// Android keeps its vendor's libraries in a namespace that dlopen may not see.
void* open_vendor_library(const std::string& name) {
  static void* const support = dlopen("libvndksupport.so", RTLD_NOW);
  void* load = support != nullptr ? dlsym(support, "android_load_sphal_library") : nullptr;
  return load != nullptr ? reinterpret_cast<void* (*)(const char*, int)>(load)(name.c_str(), RTLD_NOW)
                         : nullptr;
}

// As opposed to a file that is there, but lacks what is "needed by" or "required by" it.
bool says_that_it_is_absent(const std::string& error, const std::string& name) {
  const auto says = [&](const std::string& words) { return error.find(words) != std::string::npos; };
  return says(name) && (says("No such file") || says("not found")) && !says(" by ");
}

// The first library with a GPU, or else the first with any device.
OpenClLibrary find_library() {
  has_enabled_rusticl();
  std::vector<OpenClLibrary> libraries;
  std::string errors;
  for (const std::string& name : library_names()) {
    void* handle = dlopen(name.c_str(), RTLD_NOW);
    const std::string error = handle == nullptr ? dlerror() : "";
    if (handle == nullptr) handle = open_vendor_library(name);
    if (handle != nullptr && libraries.emplace_back(handle).has_device(CL_DEVICE_TYPE_GPU))
      return libraries.back();
    if (handle == nullptr && !says_that_it_is_absent(error, name))
      errors.append("; ").append(name).append(": ").append(error);
  }
  for (const OpenClLibrary& library : libraries) {
    if (library.has_device(CL_DEVICE_TYPE_ALL)) return library;
  }
  if (!errors.empty()) throw std::runtime_error("an OpenCL library cannot be loaded: " + errors.substr(2));
  if (libraries.empty())
    throw std::runtime_error("no OpenCL library is installed, such as libOpenCL.so.1 or libmali.so");
  return libraries.front();
}

}  // namespace

void* opencl_symbol(const char* name) {
  static const OpenClLibrary library = find_library();
  if (void* symbol = library.symbol(name)) return symbol;
  throw std::runtime_error(std::string("the OpenCL library lacks ") + name);
}

bool has_enabled_rusticl() {
  static const bool enabled = std::getenv("RUSTICL_ENABLE") == nullptr &&
                              setenv("RUSTICL_ENABLE", "panfrost,freedreno,v3d,asahi,iris,radeonsi", 0) == 0;
  return enabled;
}

}  // namespace fuselab::worker
