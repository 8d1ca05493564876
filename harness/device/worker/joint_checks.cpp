#include "harness/device/worker/joint_checks.h"

#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

// For a call whose buffers follow so many others.
void renumber_buffers(Call& call, std::int32_t first) {
  for (Argument& argument : call.shares.at(0)) argument.buffer += argument.buffer >= 0 ? first : 0;
}

}  // namespace

// Afterwards the host's copy of each buffer is the device's, so a check's own uploads have nothing to do.
void JointChecks::launch_waiting() {
  std::vector<Placed> buffers;
  std::vector<ProgramCall> calls;
  for (Member& member : members_) {
    if (member.launcher.waiting.empty()) continue;
    for (ProgramCall& waiting : std::exchange(member.launcher.waiting, {})) {
      renumber_buffers(waiting.call, static_cast<std::int32_t>(buffers.size()));
      calls.push_back(std::move(waiting));
    }
    buffers.insert(buffers.end(), member.launcher.placed.begin(), member.launcher.placed.end());
  }
  device_.bind(buffers);
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) device_.upload(buffer);
  {
    const Watched watched;
    device_.run_all(calls);
  }
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) device_.download(buffer);
}

std::vector<protocol::Verdict> JointChecks::run(std::span<const Entry> entries) {
  while (members_.size() < entries.size()) members_.emplace_back(*this);
  for (Member& member : members_) member.launcher.waiting.clear();
  std::vector<LaunchChecker*> open;
  for (const auto& [check, tensors] : entries) {
    LaunchChecker& checker = *open.emplace_back(&members_[open.size()].checker);
    checker.keep(tensors);
    checker.begin_check(*check);
  }
  while (!open.empty()) {
    std::erase_if(open, [](LaunchChecker* checker) { return !checker->launch_next(); });
    for (LaunchChecker* checker : open) checker->inspect_launch();
  }
  std::vector<protocol::Verdict> verdicts;
  verdicts.reserve(entries.size());
  for (std::size_t at = 0; at < entries.size(); ++at) {
    verdicts.push_back(members_[at].checker.end_check());
    members_[at].checker.keep(nullptr);
  }
  return verdicts;
}

}  // namespace fuselab::worker
