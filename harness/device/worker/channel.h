#pragma once

#include "harness/device/protocol/messages.h"

namespace fuselab::worker {

// The protocol's streams. Making one moves them off standard input and output, so that nothing a
// kernel or a driver prints or reads can get in their way.
class Channel {
 public:
  Channel();

  int input() const { return input_; }
  protocol::Request receive() const;
  void send(const protocol::Reply& reply) const;

 private:
  int input_;
  int output_;
};

}  // namespace fuselab::worker
