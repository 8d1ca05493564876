#include "harness/device/worker/channel.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace fuselab::worker {
namespace {

constexpr int kFirstPrivateDescriptor = 100;

template <typename Byte, typename Transfer>
void transfer_all(std::span<Byte> bytes, const Transfer& transfer) {
  while (!bytes.empty()) {
    const ssize_t moved = transfer(bytes.data(), bytes.size());
    if (moved < 0 && errno == EINTR) continue;
    // The driver is gone, and nobody is left to tell.
    if (moved <= 0) _exit(0);
    bytes = bytes.subspan(moved);
  }
}

}  // namespace

Channel::Channel()
    : input_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, kFirstPrivateDescriptor)),
      output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, kFirstPrivateDescriptor)) {
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

protocol::Request Channel::receive() const {
  return wire::receive<protocol::Request>([this](std::span<std::byte> bytes) {
    transfer_all(bytes, [this](void* data, std::size_t length) { return read(input_, data, length); });
  });
}

void Channel::send(const protocol::Reply& reply) const {
  const wire::Sink sink = [this](std::span<const std::byte> bytes) {
    transfer_all(bytes,
                 [this](const void* data, std::size_t length) { return write(output_, data, length); });
  };
  std::visit([&](const auto& message) { wire::send<protocol::Reply>(message, sink); }, reply);
}

}  // namespace fuselab::worker
