#include "harness/device/worker/batch_runner.h"

namespace fuselab::worker {
namespace {

using namespace protocol;

constexpr std::size_t kMostJointChecks = 64;

// Each entry's check and tensors. Entries with the same data share theirs.
std::vector<JointChecks::Entry> with_tensors(const Batch& batch) {
  std::map<TestData, std::shared_ptr<HeldTensors>> held;
  std::vector<const TestData*> distinct;
  for (const Batch::Entry& entry : batch.entries) {
    if (held.try_emplace(entry.data).second) distinct.push_back(&entry.data);
  }
  on_threads(distinct.size(), distinct.front()->recipe ? usable_processors() : 1,
             [&](std::size_t index, std::size_t /*lane*/) {
               held.at(*distinct[index]) = std::make_shared<HeldTensors>(*distinct[index]);
             });
  std::vector<JointChecks::Entry> entries;
  entries.reserve(batch.entries.size());
  for (const Batch::Entry& entry : batch.entries) entries.emplace_back(&entry.check, held.at(entry.data));
  return entries;
}

// How many of these, from the first on, can be checked jointly.
std::size_t count_joint(std::span<const Batch::Entry> entries) {
  std::size_t count = 0;
  for (std::int64_t bytes = 0; count < std::min(entries.size(), kMostJointChecks); ++count) {
    const Batch::Entry& entry = entries[count];
    for (const Buffer& buffer : entry.check.launch->buffers)
      bytes += pooled_bytes(buffer.bytes + 2 * kDeviceGuardBytes);
    if (bytes > kMostPooledBytes || entry.variant != entries.front().variant ||
        entry.check.timeout_factor > 1)
      break;
  }
  return count;
}

bool is_clean(const Verdict& verdict) { return verdict.finding == Finding::none; }

}  // namespace

std::vector<Verdict> BatchRunner::check_jointly(std::span<const JointChecks::Entry> entries) {
  // The device is about to let go of the checker's buffers.
  checker_.keep(nullptr);
  try {
    return joint_.run(entries);
  } catch (const Refusal& refusal) {
    if (refusal.reason() == protocol::Refusal::device_error) throw;
  }
  device_.run_all({});
  return {};
}

void BatchRunner::run(const Batch& batch, const CheckAlone& check_alone, const Send& send) {
  const std::vector<JointChecks::Entry> entries = with_tensors(batch);
  const bool may_join = batch.jointly && device_.memory() == Memory::device;
  for (std::size_t begin = 0, count = 0; begin < entries.size(); begin += count) {
    count = std::max<std::size_t>(1, may_join ? count_joint(std::span(batch.entries).subspan(begin)) : 1);
    const std::span some = std::span(entries).subspan(begin, count);
    const std::vector<Verdict> joint = count > 1 ? check_jointly(some) : std::vector<Verdict>{};
    if (!joint.empty() && std::ranges::all_of(joint, is_clean)) {
      for (const Verdict& verdict : joint) send(verdict);
      continue;
    }
    // One by one, a finding is pinned to its check. If none comes back then, the joint one stands.
    std::vector<Reply> replies;
    for (const auto& [check, tensors] : some) {
      checker_.keep(tensors);
      if (ends_batch(replies.emplace_back(check_alone(*check)))) break;
    }
    for (std::size_t at = 0; at < joint.size() && !ends_batch(replies.back()); ++at) {
      if (is_clean(joint[at])) continue;
      replies.resize(at);
      replies.emplace_back(joint[at]);
    }
    for (const Reply& reply : replies) send(reply);
    if (ends_batch(replies.back())) return;
  }
}

}  // namespace fuselab::worker
