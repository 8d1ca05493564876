#pragma once

#include <fnmatch.h>
#include <unistd.h>

#include <set>
#include <string>
#include <vector>

namespace fuselab {

// Each NAME=VALUE of this process's environment that changes the code of some OpenCL driver.
inline std::vector<std::string> driver_variables() {
  std::set<std::string> found;
  for (const char* pattern :
       {"POCL_EXTRA_BUILD_FLAGS=?*", "POCL_WORK_GROUP_METHOD=?*", "POCL_KERNELLIB_NAME=?*", "POCL_LLVM_*",
        "POCL_FULL_REPLICATION_THRESHOLD=?*", "POCL_WILOOPS_*", "POCL_CUDA_GPU_ARCH=?*", "AMD_OCL_BUILD_*",
        "AMD_OCL_LINK_*", "CLOVER_EXTRA_*", "RUSTICL_FEATURES=?*", "IGC_*", "Inject*BuildOptions=?*",
        "CL_CONFIG_*", "CLVK_CLSPV_*", "OCLGRIND_BUILD_OPTIONS=?*"}) {
    for (char** variable = environ; *variable != nullptr; ++variable) {
      if (fnmatch(pattern, *variable, 0) == 0) found.emplace(*variable);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace fuselab
