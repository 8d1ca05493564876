#include "harness/gate/check_queue.h"

#include "harness/gate/device_access.h"

namespace fuselab {
namespace {

using namespace protocol;

constexpr std::size_t kMostItems = 2048;
// Of all its tensors, which the worker holds at once.
constexpr std::int64_t kMostBatchBytes = 32 << 20;
constexpr std::size_t kMostBatchPrograms = 32;

// Such a candidate gets the device to itself, or is asked for its outputs.
bool goes_alone(const Candidate& candidate) {
  return candidate.cleared_after || (candidate.trial != nullptr && candidate.trial->fit != nullptr);
}

// A death or an error among joint checks could be any of theirs, so the variant's are repeated one by one. If
// it does not come back then, it stands, unless it was only their time together that ran out.
std::vector<Reply> pinned_replies(Worker& worker, const Batch& batch, const std::vector<Program>& programs) {
  const auto run = [&](const Batch& some) {
    return worker.persist([&] {
      for (const Program& program : programs) {
        if (!std::holds_alternative<Done>(worker.load(program.binary->hash, program.binary->bytes)))
          return std::vector<Reply>{};
      }
      return worker.run(some);
    });
  };
  worker.make_room_for(programs.size());
  std::vector<Reply> replies = run(batch);
  if (!batch.jointly || replies.empty() || std::holds_alternative<Verdict>(replies.back()) ||
      !ends_batch(replies.back()))
    return replies;
  const auto first = batch.entries.begin() + std::ssize(replies) - 1;
  const auto is_of_another = [&](const Batch::Entry& entry) { return entry.variant != first->variant; };
  const std::vector<Reply> alone = run({{first, std::find_if(first, batch.entries.end(), is_of_another)}});
  const auto* died = std::get_if<Died>(&replies.back());
  if ((!alone.empty() && ends_batch(alone.back())) || (died != nullptr && died->cause == Death::timeout)) {
    replies.pop_back();
    replies.insert(replies.end(), alone.begin(), alone.end());
  }
  return replies;
}

}  // namespace

void CheckQueue::add(Candidate& candidate, std::shared_ptr<const TestVector> test, CheckOptions options,
                     Step step) {
  if (items_.empty() || items_.back().test != test) {
    if (items_.size() >= most_items_ || bytes_ + test->held_bytes() > kMostBatchBytes) finish();
    bytes_ += test->held_bytes();
  }
  items_.push_back({&candidate, std::move(test), std::move(options), std::move(step)});
}

std::vector<Evaluator::Answer> CheckQueue::answers() {
  const Device& device = evaluator_.pool().device();
  Batch batch{.entries = {}, .jointly = device.info.type != DeviceType::cpu};
  std::vector<Program> programs;
  // By candidate: its number, and its last item. The kinds of input on a float case have one launch.
  std::map<const Candidate*, std::pair<std::int32_t, std::size_t>> seen;
  for (const Item& item : items_) {
    const auto [last, is_first] = seen.try_emplace(item.candidate, seen.size(), 0);
    auto& [number, position] = last->second;
    std::shared_ptr<const Launch> launch;
    if (!is_first && items_[position].test->resolved.c == item.test->resolved.c) {
      launch = batch.entries[position].check.launch;
    } else if (!goes_alone(*item.candidate) && programs.size() < kMostBatchPrograms) {
      // A build waits until the earlier checks have passed.
      std::optional<Evaluator::Prepared> prepared =
          evaluator_.try_to_prepare(*item.candidate, *item.test, batch.entries.empty());
      if (!prepared) break;
      launch = std::make_shared<const Launch>(std::move(prepared->launch));
      const auto is_it = [&](const Program& other) { return other.binary == prepared->program.binary; };
      if (std::ranges::none_of(programs, is_it)) programs.push_back(prepared->program);
    }
    if (!launch) break;
    position = batch.entries.size();
    batch.entries.push_back(
        {{}, evaluator_.request_for(launch, *item.candidate, *item.test, item.options), number});
  }
  if (batch.entries.empty()) return {};
  Worker& worker = evaluator_.worker();
  const auto add_data = [&](std::size_t at, std::size_t /*lane*/) {
    batch.entries[at].data = items_[at].test->data_for(worker);
  };
  on_threads(batch.entries.size(), items_.front().test->goes_as_recipe(worker) ? 1 : usable_processors(),
             add_data);
  const DeviceAccess access(false);
  std::vector<Evaluator::Answer> all;
  for (Reply& reply : pinned_replies(worker, batch, programs))
    all.push_back({batch.entries[all.size()].check, std::move(reply)});
  return all;
}

void CheckQueue::finish() {
  if (items_.size() >= most_items_) most_items_ = std::min(kMostItems, 4 * most_items_);
  bytes_ = 0;
  // Only one variant's checks run jointly. A CPU instead compares each variant's bits with the last one's.
  if (evaluator_.pool().device().info.type != DeviceType::cpu)
    std::ranges::stable_sort(items_, std::less{}, &Item::candidate);
  const auto has_stopped = [](const Item& item) { return !item.candidate->assessment.passing(); };
  for (std::erase_if(items_, has_stopped); !items_.empty(); std::erase_if(items_, has_stopped)) {
    std::vector<Evaluator::Answer> ahead = answers();
    // Without an answer, the step asks for itself.
    for (std::size_t at = 0; at < std::max<std::size_t>(1, ahead.size()); ++at) {
      const Item item = std::move(items_.front());
      items_.pop_front();
      if (has_stopped(item)) {
        if (ends_batch(ahead[at].reply)) evaluator_.retire_worker();
        continue;
      }
      if (at < ahead.size()) evaluator_.answer_next_with(std::move(ahead[at]));
      item.step(*item.candidate, *item.test, item.options);
    }
  }
}

}  // namespace fuselab
