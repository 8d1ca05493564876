#include "harness/support/errors.h"

#include <atomic>
#include <csignal>

namespace fuselab {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(number, [](int) { interrupted = true; });
    // Under nohup, a closed terminal is not a wish to stop.
    if (number == SIGHUP && previous == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void throw_if_interrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace fuselab
