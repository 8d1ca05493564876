// Generated libraries hold this file too, so that their benchmark measures as fuselab does.
#pragma once

#include <CL/cl.h>

#include <algorithm>
#include <cstdint>

namespace fuselab {

// The sweep only reads, so it leaves no dirty lines for the timed kernel to write back.
inline constexpr const char* kCacheSweep = R"(
kernel void sweep(global uint4* data) {
  const uint4 value = data[get_global_id(0)];
  if (value.x + value.y + value.z + value.w == 1) data[0] = value;
})";

// NVIDIA's driver reports its small first-level caches, so the size also follows the memory's.
// `size` answers clGetDeviceInfo.
std::int64_t bytes_beyond_caches(const auto& size) {
  const std::int64_t by_memory =
      std::clamp<std::int64_t>(size(CL_DEVICE_GLOBAL_MEM_SIZE) / 64, 32 << 20, 512 << 20);
  const std::int64_t wanted = std::max<std::int64_t>(2 * size(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), by_memory);
  return std::min<std::int64_t>(wanted, size(CL_DEVICE_MAX_MEM_ALLOC_SIZE)) >> 20 << 20;
}

}  // namespace fuselab
