#include "harness/protocol/messages.h"

namespace {

// Whatever decodes must encode to a frame of the same length.
template <typename Family>
void try_decoding(std::uint32_t type, std::span<const std::byte> payload) {
  using namespace fuselab;
  try {
    const Family message = wire::decode<Family>(type, payload);
    const Bytes frame = std::visit([](const auto& held) { return wire::encode<Family>(held); }, message);
    if (frame.size() != sizeof(wire::Header) + payload.size()) std::abort();
  } catch (const wire::Error&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const auto payload = std::as_bytes(std::span(data + 1, size - 1));
  try_decoding<fuselab::protocol::Request>(data[0], payload);
  try_decoding<fuselab::protocol::Reply>(data[0], payload);
  return 0;
}
