#include <utility>

#include "harness/device/worker/launch_checker.h"
#include "harness/device/worker/supervisor.h"

// LaunchChecker's timing.
namespace fuselab::worker {
namespace {

// A kernel's variants often differ only in the size of their scratch memory. With the largest so far, they
// can all stay in one place.
void keep_larger_scratch(Launch& launch, const Launch& staged) {
  const auto corresponds = [](const Buffer& own, const Buffer& other) {
    return own == other || (own.is_scratch() && other.is_scratch() && own.name == other.name);
  };
  if (!std::ranges::equal(launch.buffers, staged.buffers, corresponds)) return;
  for (std::size_t buffer = 0; buffer < launch.buffers.size(); ++buffer) {
    if (launch.buffers[buffer].bytes < staged.buffers[buffer].bytes)
      launch.buffers[buffer] = staged.buffers[buffer];
  }
}

}  // namespace

void LaunchChecker::stage(Launch launch) {
  if (is_staged_) keep_larger_scratch(launch, staged_);
  const bool is_in_place = is_staged_ && launch.buffers == staged_.buffers;
  staged_ = std::move(launch);
  if (!is_in_place) place(staged_, Placement::guarded);
  is_staged_ = false;
  prepared_.clear();
  scratch_pattern_ = 1;
  // Variants that take turns on the same tensors need no refill.
  is_in_place ? poison_scratch() : fill(staged_, 1);
  prepare(staged_, 1);
  find_prepared(staged_);
  snapshots_.clear();
  for (const std::size_t buffer : prepared_)
    snapshots_[buffer].assign(placed_[buffer].data, placed_[buffer].data + placed_[buffer].bytes);
  has_sampled_ = false;
  is_staged_ = true;
}

void LaunchChecker::poison_scratch() {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (!staged_.buffers[buffer].is_scratch() || prepared_.contains(buffer)) continue;
    contents(staged_, buffer, scratch_pattern_).write_scratch();
    device_.upload(buffer);
  }
}

// No launch may gain from the last one: scratch memory is as `prepare` left it, and a kernel that could
// remember its data elsewhere gets other data every second time.
std::int64_t LaunchChecker::sample_once() {
  if (has_sampled_) {
    poison_scratch();
    for (const auto& [buffer, bytes] : snapshots_) {
      std::ranges::copy(bytes, placed_[buffer].data);
      device_.upload(buffer);
    }
  }
  const auto is_in_place = [](const Buffer& buffer) { return buffer.input >= 0 && buffer.output >= 0; };
  if (device_.has_static_variables()) {
    ++samples_;
    write_data(staged_, samples_ % 2 * samples_);
  } else if (std::ranges::any_of(staged_.buffers, is_in_place)) {
    // Otherwise the kernel would be fed its own output.
    write_data(staged_, 0);
  }
  std::int64_t cost = 0;
  for (std::size_t step = 0; step < staged_.steps.size(); ++step) {
    const Watched watched;
    status().call = static_cast<std::int32_t>(staged_.prepare.size() + step);
    cost += device_.measure(staged_.program, staged_.steps[step], step == 0);
  }
  if (std::exchange(has_sampled_, true)) return cost;
  std::erase_if(snapshots_, [&](const auto& snapshot) {
    device_.download(snapshot.first);
    return same_bytes(snapshot.second, {placed_[snapshot.first].data, snapshot.second.size()});
  });
  return cost;
}

std::int64_t LaunchChecker::sample() {
  return device_.steady_sample([&] { return sample_once(); });
}

}  // namespace fuselab::worker
