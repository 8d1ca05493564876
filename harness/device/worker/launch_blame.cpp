#include <utility>

#include "harness/device/worker/launch_checker.h"

// How LaunchChecker finds the call that is the cause of a failure.
namespace fuselab::worker {

using protocol::Finding;
using protocol::Verdict;

// Launches again, and looks after each call. That is too slow for a launch that may well pass.
void LaunchChecker::blame_call(const Launch& launch, unsigned pattern, Verdict& verdict) {
  const bool is_damage =
      verdict.finding == Finding::out_of_bounds || verdict.finding == Finding::input_modified;
  const std::int64_t size = traits(launch.buffers[verdict.buffer].dtype).bytes;
  const auto wrong_element = [&] {
    Bytes storage;
    const std::span<const std::byte> element =
        verdict.finding == Finding::wrong_fill
            ? std::span<const std::byte>(placed_[verdict.buffer].data + verdict.position, size)
            : contents(launch, verdict.buffer, pattern)
                  .elements(storage)
                  .subspan(verdict.position * size, size);
    return Bytes(element.begin(), element.end());
  };
  prepared_.clear();
  fill(launch, pattern);
  Bytes before = is_damage ? Bytes{} : wrong_element();
  for (std::size_t call = 0; call < launch.calls(); ++call) {
    run(launch, call, call + 1);
    download();
    Verdict now;
    inspect_memory(launch, pattern, now);
    if (is_damage ? now.finding == verdict.finding && now.buffer == verdict.buffer
                  : std::exchange(before, wrong_element()) != wrong_element())
      verdict.call = static_cast<std::int32_t>(call);
    if (is_damage && verdict.call >= 0) return;
  }
}

// After blame_call, whose launch has let `prepare` see the data. If that helps, it is the cause.
void LaunchChecker::blame_prepare(const Launch& launch, unsigned pattern, Verdict& verdict) {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (!launch.buffers[buffer].is_data() || !launch.prepare_is_given(buffer)) continue;
    Verdict with_data;
    inspect_values(launch, pattern, false, with_data);
    if (with_data.finding == Finding::none)
      verdict = {.finding = Finding::prepare,
                 .buffer = static_cast<std::int32_t>(buffer),
                 .error = {},
                 .outputs = {}};
    return;
  }
}

}  // namespace fuselab::worker
