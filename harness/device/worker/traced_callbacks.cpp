// What instrumented programs call. compile/sites.cpp gives the compiler's callbacks these names, and
// compile/opencl_builtins.cl declares the others.
#include "harness/device/worker/traced_device.h"

namespace fuselab::worker {
namespace {

using Access = AccessChecker::Access;

// The compiler's description of a variable.
struct AsanGlobal {
  std::byte* data;
  std::uintptr_t bytes;
  std::uintptr_t bytes_with_red_zone;
  const char* name;
  std::array<std::uintptr_t, 4> unused;
};

// As in OpenCL C.
constexpr std::uint32_t kNormalizedCoordinates = 1;
constexpr std::uint32_t kAddressModes = 0xe;
constexpr std::uint32_t kClampToEdge = 2;
constexpr std::uint32_t kClampToBorder = 4;

void on_access(const void* address, std::size_t bytes, Access access, const void* from) {
  if (TracedCall* call = TracedCall::current)
    call->access(address, static_cast<std::int64_t>(bytes), access, from);
}

std::int64_t coordinate_of(std::int64_t index, const TracedCall::Sizes& sizes, std::uint32_t dimension) {
  for (std::uint32_t faster = 0; faster < dimension; ++faster) index /= sizes.at(faster);
  return index % sizes.at(dimension);
}

// -1 for a pixel outside the image.
std::int64_t first_element_of(const TracedImage& image, std::int64_t x, std::int64_t y) {
  const std::int64_t first = (y * image.width + x) * image.channels;
  const bool is_inside = x >= 0 && x < image.width && y >= 0 && y < image.height;
  return is_inside ? first : -1;
}

// Null for an element past the end of the image's buffer.
std::byte* checked_element(const TracedImage& image, std::int64_t index, Access access, const void* from) {
  const std::int64_t bytes = traits(image.memory.dtype).bytes;
  if ((index + 1) * bytes > image.memory.bytes) return nullptr;
  on_access(image.memory.data + index * bytes, bytes, access, from);
  return image.memory.data + index * bytes;
}

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-macro-usage,misc-use-internal-linkage)
#define FUSELAB_CALLER __builtin_return_address(0)
#define FUSELAB_ACCESSES(bytes)                               \
  void fuselab_asan_load##bytes(const void* address) {        \
    on_access(address, bytes, Access::read, FUSELAB_CALLER);  \
  }                                                           \
  void fuselab_asan_store##bytes(const void* address) {       \
    on_access(address, bytes, Access::write, FUSELAB_CALLER); \
  }
#define FUSELAB_COMPARISONS(bytes, Integer)                                                        \
  void fuselab_cov_trace_cmp##bytes(Integer left, Integer right) {                                 \
    if (TracedCall* call = TracedCall::current) call->compare(left, right, false, FUSELAB_CALLER); \
  }                                                                                                \
  void fuselab_cov_trace_const_cmp##bytes(Integer left, Integer right) {                           \
    if (TracedCall* call = TracedCall::current) call->compare(left, right, true, FUSELAB_CALLER);  \
  }

extern "C" {

FUSELAB_ACCESSES(1)
FUSELAB_ACCESSES(2)
FUSELAB_ACCESSES(4)
FUSELAB_ACCESSES(8)
FUSELAB_ACCESSES(16)
FUSELAB_COMPARISONS(4, std::int32_t)
FUSELAB_COMPARISONS(8, std::int64_t)

void fuselab_ignored() {}

void fuselab_asan_loadN(const void* address, std::size_t bytes) {
  on_access(address, bytes, Access::read, FUSELAB_CALLER);
}
void fuselab_asan_storeN(const void* address, std::size_t bytes) {
  on_access(address, bytes, Access::write, FUSELAB_CALLER);
}

void fuselab_cov_trace_pc() {
  if (TracedCall* call = TracedCall::current) call->enter_block(FUSELAB_CALLER);
}

void fuselab_asan_register_globals(const AsanGlobal* variables, std::size_t count) {
  for (const AsanGlobal& variable : std::span(variables, count)) {
    TracedDevice::loaded_variables.push_back(
        {variable.data, static_cast<std::int64_t>(variable.bytes),
         static_cast<std::int64_t>(variable.bytes_with_red_zone - variable.bytes), protocol::Space::constant,
         -1, variable.name});
  }
}

void* fuselab_memmove(void* to, const void* from, std::size_t bytes) {
  // A poisoned read lasts only until the next callback.
  static thread_local Bytes read;
  on_access(from, bytes, Access::read, FUSELAB_CALLER);
  read.assign(static_cast<const std::byte*>(from), static_cast<const std::byte*>(from) + bytes);
  on_access(to, bytes, Access::write, FUSELAB_CALLER);
  std::ranges::copy(read, static_cast<std::byte*>(to));
  return to;
}

void* fuselab_memset(void* to, int value, std::size_t bytes) {
  on_access(to, bytes, Access::write, FUSELAB_CALLER);
  return std::memset(to, value, bytes);
}

void fuselab_access(const void* address, std::size_t bytes, int access, const void* from) {
  on_access(address, bytes, static_cast<Access>(access), from);
}

void fuselab_expect_lanes() {
  TracedCall::current->accesses().settle();
  TracedCall::current->expect_lanes();
}

void fuselab_expect_alignment(int bytes) { TracedCall::current->expect_alignment(bytes); }

void fuselab_barrier(std::uint32_t fences, const void* from) { TracedCall::current->barrier(fences, from); }
void fuselab_synchronise() { TracedCall::current->accesses().synchronise(); }

std::uint32_t fuselab_dimensions() {
  return static_cast<std::uint32_t>(TracedCall::current->grid().dimensions);
}
std::int64_t fuselab_groups(std::uint32_t dimension) {
  return dimension < 3 ? TracedCall::current->grid().groups.at(dimension) : 1;
}
std::int64_t fuselab_items(std::uint32_t dimension) {
  return dimension < 3 ? TracedCall::current->grid().local.at(dimension) : 1;
}
std::int64_t fuselab_group(std::uint32_t dimension) {
  const TracedCall& call = *TracedCall::current;
  return dimension < 3 ? coordinate_of(call.group(), call.grid().groups, dimension) : 0;
}
std::int64_t fuselab_item(std::uint32_t dimension) {
  const TracedCall& call = *TracedCall::current;
  return dimension < 3 ? coordinate_of(call.item(), call.grid().local, dimension) : 0;
}

int fuselab_image_size(const TracedImage* image, int dimension) {
  return static_cast<int>(dimension == 0 ? image->width : image->height);
}

// With the nearest filter.
double fuselab_read_channel(const TracedImage* image, std::uint32_t sampler, double x, double y, int channel,
                            const void* from) {
  const auto pixel = [&](double coordinate, std::int64_t size) {
    const auto extent = static_cast<double>(size);
    const double whole =
        std::floor((sampler & kNormalizedCoordinates) != 0 ? coordinate * extent : coordinate);
    const bool clamps = (sampler & kAddressModes) == kClampToEdge;
    return static_cast<std::int64_t>(
        std::fmin(std::fmax(whole, clamps ? 0 : -1), clamps ? extent - 1 : extent));
  };
  const std::int64_t first = first_element_of(*image, pixel(x, image->width), pixel(y, image->height));
  if (first < 0) return (sampler & kAddressModes) == kClampToBorder ? 0 : kNaN;
  if (channel >= image->channels) return channel == 3 ? 1 : 0;
  const std::byte* element = checked_element(*image, first + channel, Access::read, from);
  return element != nullptr ? load_element(element, 0, image->memory.dtype) : kNaN;
}

void fuselab_write_channel(const TracedImage* image, int x, int y, int channel, double value,
                           const void* from) {
  const std::int64_t first = first_element_of(*image, x, y);
  if (first < 0 || channel >= image->channels) return;
  if (std::byte* element = checked_element(*image, first + channel, Access::write, from))
    store_element(element, 0, image->memory.dtype, value);
}
}
// NOLINTEND(cppcoreguidelines-macro-usage,misc-use-internal-linkage)

}  // namespace fuselab::worker
