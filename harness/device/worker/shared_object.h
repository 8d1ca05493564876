#pragma once

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Gives a handle for dlsym, which stays open. Throws Refusal if the loader does not take the object.
void* open_shared_object(const Bytes& binary);
void* entry_address(void* library, const std::string& entry);

}  // namespace fuselab::worker
