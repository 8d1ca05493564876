#pragma once

namespace fuselab::worker {

// A function of this machine's OpenCL library, which is opened at run time so that a worker starts without
// one. Throws std::runtime_error with the dynamic linker's own words.
void* opencl_symbol(const char* name);

// Whether Mesa shows its GPUs only because the worker has asked it to.
bool has_enabled_rusticl();

}  // namespace fuselab::worker
