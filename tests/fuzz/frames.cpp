#include "harness/device/protocol/messages.h"

namespace {

// Whatever decodes must encode to a frame that is no longer.
template <typename Union>
void try_decoding(std::uint32_t type, std::span<const std::byte> payload) {
  using namespace fuselab;
  try {
    std::span<const std::byte> rest = payload;
    const wire::Source source = [&](std::span<std::byte> target) {
      std::copy_n(rest.begin(), target.size(), target.begin());
      rest = rest.subspan(target.size());
    };
    wire::Decoder decoder(source, payload.size());
    std::size_t length = 0;
    const wire::Sink sink = [&](std::span<const std::byte> bytes) { length += bytes.size(); };
    std::visit([&](const auto& held) { wire::send<Union>(held, sink); }, wire::decode<Union>(type, decoder));
    if (length > sizeof(wire::Header) + payload.size()) std::abort();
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
