#pragma once

#include "harness/device/host.h"

namespace fuselab {

// A machine at the far end of `launcher`, which must run the words after it there, and pass standard
// input and output on. It needs only a POSIX shell; workers are sent to it as they are needed.
std::shared_ptr<Host> remote_host(const Names& launcher, const std::string& name,
                                  std::int64_t cache_mebibytes);

// These throw InputError for what is no destination or no command.
Names ssh_launcher(const std::string& destination);
// Split as a shell would, but with nothing expanded.
Names launcher_words(const std::string& command);

}  // namespace fuselab
