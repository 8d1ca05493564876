#include "harness/device/worker/opencl_image.h"

#include <map>
#include <utility>

namespace fuselab::worker {
namespace {

constexpr std::array<std::size_t, 3> kOrigin{};

cl_image_format format_of(DType type) {
  constexpr std::array<cl_channel_type, kDTypes.size()> kChannels{
      CL_FLOAT,        CL_HALF_FLOAT,   CL_UNSIGNED_INT8,  CL_SIGNED_INT8, CL_UNSIGNED_INT8,
      CL_SIGNED_INT16, CL_SIGNED_INT32, CL_UNSIGNED_INT16, CL_SIGNED_INT8};
  return {CL_RGBA, kChannels.at(static_cast<std::size_t>(type))};
}

Owned<cl_mem> view_as_image(const Queue& queue, cl_mem buffer, const Placed& placed,
                            const Argument& argument) {
  static const std::map<std::string_view, cl_channel_type> channels{
      {"char", CL_SIGNED_INT8},      {"uchar", CL_UNSIGNED_INT8}, {"short", CL_SIGNED_INT16},
      {"ushort", CL_UNSIGNED_INT16}, {"int", CL_SIGNED_INT32},    {"uint", CL_UNSIGNED_INT32},
      {"half", CL_HALF_FLOAT},       {"float", CL_FLOAT}};
  const auto [type, lanes] = find_scalar_type(argument.pixel);
  const auto width = static_cast<std::size_t>(argument.integer);
  const std::string what = "image of " + std::to_string(width) + " pixels of " + argument.pixel;
  if (std::cmp_greater(width * lanes * type->bytes, placed.bytes)) {
    throw Refusal(protocol::Refusal::build_failed, "args ask for an " + what + ", but its buffer has " +
                                                       std::to_string(placed.bytes) + " bytes");
  }
  if (device_info<cl_bool>(queue.device, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE ||
      width > device_info<std::size_t>(queue.device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE))
    throw Refusal(protocol::Refusal::beyond_limits, "this device has no " + what);
  const cl_channel_order order = lanes == 1 ? CL_R : lanes == 2 ? CL_RG : CL_RGBA;
  const cl_image_format format{order, channels.at(type->name)};
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
  description.image_width = width;
  description.buffer = buffer;
  return create("making an image", FUSELAB_CL(clCreateImage), queue.context.get(), CL_MEM_READ_WRITE, &format,
                &description, nullptr);
}

}  // namespace

OpenClImage::OpenClImage(const Queue& queue, cl_mem buffer, const Placed& placed, const Argument& argument)
    : queue_(queue),
      buffer_(buffer),
      region_{static_cast<std::size_t>(argument.integer), static_cast<std::size_t>(argument.height), 1} {
  if (!argument.pixel.empty()) {
    image_ = view_as_image(queue, buffer, placed, argument);
    return;
  }
  if (device_info<cl_bool>(queue.device, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE ||
      region_[0] > device_info<std::size_t>(queue.device, CL_DEVICE_IMAGE2D_MAX_WIDTH) ||
      region_[1] > device_info<std::size_t>(queue.device, CL_DEVICE_IMAGE2D_MAX_HEIGHT)) {
    throw Refusal(protocol::Refusal::beyond_limits, "this device has no image of " +
                                                        std::to_string(region_[0]) + "x" +
                                                        std::to_string(region_[1]) + " pixels");
  }
  // Pixels past the buffer's end read as NaN, like any other memory outside a tensor.
  pixels_.assign(region_[0] * region_[1] * 4 * traits(placed.dtype).bytes, std::byte{0xff});
  shared_bytes_ = std::min<std::int64_t>(placed.bytes, std::ssize(pixels_));
  queue.read(buffer, pixels_.data(), shared_bytes_);

  const cl_image_format format = format_of(placed.dtype);
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = region_[0];
  description.image_height = region_[1];
  image_ = create("making an image", FUSELAB_CL(clCreateImage), queue.context.get(), CL_MEM_READ_WRITE,
                  &format, &description, nullptr);
  check(FUSELAB_CL(clEnqueueWriteImage)(queue.commands.get(), get(), CL_TRUE, kOrigin.data(), region_.data(),
                                        0, 0, pixels_.data(), 0, nullptr, nullptr),
        "filling an image");
}

void OpenClImage::write_back() const {
  if (pixels_.empty()) return;
  Bytes now(pixels_.size());
  check(FUSELAB_CL(clEnqueueReadImage)(queue_.commands.get(), get(), CL_TRUE, kOrigin.data(), region_.data(),
                                       0, 0, now.data(), 0, nullptr, nullptr),
        "reading an image");
  if (now != pixels_) queue_.write(buffer_, now.data(), shared_bytes_, true);
}

}  // namespace fuselab::worker
