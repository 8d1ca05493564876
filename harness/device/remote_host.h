#pragma once

#include "harness/device/far_shell.h"
#include "harness/device/host.h"

namespace fuselab {

// The far end needs only a POSIX shell; workers and their libraries are sent to it as they are needed.
// `opencl_worker` is empty, or a worker that was built for its C library.
std::shared_ptr<Host> remote_host(FarEnd far, std::int64_t cache_mebibytes, const Path& opencl_worker);

// These throw InputError for what is no destination or no command.
FarEnd ssh_far_end(const std::string& destination);
// The command is split as a shell would, but with nothing expanded.
FarEnd launcher_far_end(const std::string& command);

}  // namespace fuselab
