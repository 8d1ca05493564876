#include "harness/device/worker/launch_checker.h"

#include <utility>

#include "harness/device/protocol/poison.h"
#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

using protocol::Finding;
using protocol::Verdict;

// A kernel that varies by chance does not keep to a pattern for so many pairs of launches.
constexpr int kPairsToShowLeftovers = 12;

void report(Verdict& verdict, Finding finding, std::size_t buffer, Contents::Damage damage) {
  if (verdict.finding != Finding::none) return;
  verdict.finding = finding;
  verdict.buffer = static_cast<std::int32_t>(buffer);
  verdict.position = damage.first;
  verdict.count = damage.count;
}

// Elements that the operator's domain leaves open may differ between launches.
std::optional<Contents::Damage> disagreement(std::span<const std::byte> now, const Bytes& before,
                                             HeldTensors& tensors, std::size_t output) {
  std::optional<Contents::Damage> damage;
  tensors.for_each_piece(output, [&](std::int64_t first, const Expected& expected) {
    const std::int64_t size = traits(expected.dtype).bytes;
    for (std::int64_t index = first; index < first + expected.size(); ++index) {
      if (std::memcmp(&now[index * size], &before[index * size], size) == 0 ||
          expected.bound[index - first] == kInfinity)
        continue;
      if (!damage) damage = {index, 0};
      ++damage->count;
    }
  });
  return damage;
}

}  // namespace

void LaunchChecker::keep(std::shared_ptr<HeldTensors> tensors) {
  if (tensors == tensors_) return;
  tensors_ = tensors ? std::move(tensors) : std::make_shared<HeldTensors>();
  is_staged_ = false;
  intact_pattern_.reset();
  accepted_.clear();
  accepted_.resize(tensors_->outputs());
}

void LaunchChecker::swap(const protocol::Swap& request) {
  if (request.put == 0 && request.take == 0) return put_aside_.clear();
  if (request.put != 0) put_aside_[request.put] = tensors_;
  keep(request.take != 0 ? put_aside_.at(request.take) : nullptr);
  put_aside_.erase(request.take);
}

void LaunchChecker::place(const Launch& launch, Placement placement, std::int64_t alignment) {
  if (launch.buffers.size() > Status::kMostBuffers)
    throw Refusal(protocol::Refusal::beyond_limits, "too many buffers");
  const std::int64_t guard = placement != Placement::guarded    ? 0
                             : device_.memory() == Memory::host ? kHostGuardBytes
                                                                : kDeviceGuardBytes;
  // The device lets go of the old memory before any of it is unmapped.
  placed_.clear();
  is_staged_ = false;
  intact_pattern_.reset();
  device_.bind(placed_);
  status().regions = {};
  for (const Buffer& buffer : launch.buffers) {
    const std::size_t index = placed_.size();
    if (arenas_.size() <= index) arenas_.emplace_back();
    Arena& arena = arenas_[index];
    std::byte* data = placement == Placement::against_end ? arena.place_against_end(buffer.bytes, alignment)
                      : placement == Placement::against_start ? arena.place_against_start(buffer.bytes)
                                                              : arena.place_guarded(buffer.bytes, guard);
    placed_.push_back({data, buffer.bytes, guard, buffer.dtype});
    status().regions.at(index) = {arena.mapping_begin(), arena.mapping_end(),
                                  reinterpret_cast<std::uintptr_t>(data)};
  }
  status().against_guard_pages = placement == Placement::against_end || placement == Placement::against_start;
  device_.bind(placed_);
}

Contents LaunchChecker::contents(const Launch& launch, std::size_t buffer, unsigned pattern) const {
  const Buffer& layout = launch.buffers[buffer];
  return {layout, placed_[buffer], layout.input >= 0 ? &tensors_->inputs().at(layout.input) : nullptr,
          pattern, buffer};
}

Contents LaunchChecker::poisoned(const Launch& launch, std::size_t buffer, unsigned pattern) const {
  return {launch.buffers[buffer], placed_[buffer], nullptr, pattern, buffer};
}

void LaunchChecker::fill(const Launch& launch, unsigned pattern, bool keeps_inputs) {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (keeps_inputs && launch.buffers[buffer].input >= 0 && launch.buffers[buffer].output < 0) continue;
    const Contents held = contents(launch, buffer, pattern);
    held.write_guards();
    held.write_elements();
    if (!prepared_.contains(buffer)) contents(launch, buffer, scratch_pattern_).write_scratch();
    device_.upload(buffer);
  }
}

// Turned round by some elements, the data is other data that is as valid.
void LaunchChecker::write_data(const Launch& launch, std::int64_t first) {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (!launch.buffers[buffer].is_data()) continue;
    contents(launch, buffer, 0).write_elements(first);
    device_.upload(buffer);
  }
}

void LaunchChecker::download() {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) device_.download(buffer);
}

void LaunchChecker::run(const Launch& launch, std::size_t begin, std::size_t end) {
  for (std::size_t call = begin; call < end; ++call) {
    const Watched watched;
    status().call = static_cast<std::int32_t>(call);
    device_.run(launch.program, launch.call(call));
  }
}

Verdict LaunchChecker::prepare(const Launch& launch, unsigned pattern, std::int64_t first) {
  std::vector<std::size_t> forbidden;
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    const Buffer& layout = launch.buffers[buffer];
    if ((!layout.is_data() && layout.output < 0) || !launch.prepare_is_given(buffer)) continue;
    forbidden.push_back(buffer);
    poisoned(launch, buffer, pattern).write_elements();
    device_.upload(buffer);
  }
  Verdict verdict;
  for (std::size_t call = 0; call < launch.prepare.size(); ++call) {
    run(launch, call, call + 1);
    for (const std::size_t buffer : forbidden) {
      device_.download(buffer);
      const auto damage = poisoned(launch, buffer, pattern).changed_elements();
      if (!damage || verdict.finding != Finding::none) continue;
      report(verdict, Finding::prepare, buffer, *damage);
      verdict.call = static_cast<std::int32_t>(call);
    }
  }
  for (const std::size_t buffer : forbidden) {
    contents(launch, buffer, pattern).write_elements(first);
    device_.upload(buffer);
  }
  return verdict;
}

Verdict LaunchChecker::start(const Launch& launch, unsigned pattern, bool keeps_inputs) {
  prepared_.clear();
  scratch_pattern_ = pattern;
  fill(launch, pattern, keeps_inputs);
  return prepare(launch, pattern);
}

void LaunchChecker::find_prepared(const Launch& launch) {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (!launch.buffers[buffer].is_scratch() || !launch.prepare_is_given(buffer)) continue;
    device_.download(buffer);
    if (!contents(launch, buffer, scratch_pattern_).scratch_is_poison()) prepared_.insert(buffer);
  }
}

// As in a program that prepares once and launches often. Whatever the kernel keeps from its first launch, in
// any buffer or in variables of its own, is then wrong for the next.
void LaunchChecker::run_on_other_data(const Launch& launch, unsigned pattern, std::int64_t first) {
  prepared_.clear();
  fill(launch, pattern);
  write_data(launch, first);
  prepare(launch, pattern, first);
  find_prepared(launch);
  run_steps(launch);
  download();
  write_data(launch, 0);
}

// Whether the outputs are always one thing after a launch on other data, and another after the same data.
bool LaunchChecker::depends_on_last_launch(const Launch& launch, unsigned pattern) {
  std::array<std::vector<Tensor>, 2> after;
  const auto agree = [](const std::vector<Tensor>& one, const std::vector<Tensor>& other) {
    return std::ranges::equal(one, other, {}, &Tensor::bytes, &Tensor::bytes);
  };
  for (int turn = 0; turn < 2 * kPairsToShowLeftovers; ++turn) {
    run_on_other_data(launch, pattern, turn % 2);
    run_steps(launch);
    download();
    const std::vector<Tensor> before = std::exchange(after.at(turn % 2), outputs(launch));
    if (agree(after[0], after[1]) || (turn >= 2 && !agree(before, after.at(turn % 2)))) return false;
  }
  return true;
}

void LaunchChecker::run_unguarded(const Launch& launch) {
  place(launch, Placement::bare);
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (launch.buffers[buffer].input < 0) continue;
    contents(launch, buffer, 1).write_guards();
    contents(launch, buffer, 1).write_elements();
    device_.upload(buffer);
  }
  run(launch, 0, launch.calls());
}

void LaunchChecker::run_against_guard_pages(const Launch& launch, std::int64_t alignment) {
  for (const Placement placement : {Placement::against_end, Placement::against_start}) {
    place(launch, placement, alignment);
    start(launch, 1);
    run_steps(launch);
  }
}

void LaunchChecker::inspect_memory(const Launch& launch, unsigned pattern, Verdict& verdict) const {
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (const auto damage = contents(launch, buffer, pattern).damaged_guards())
      report(verdict, Finding::out_of_bounds, buffer, *damage);
  }
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    if (const auto damage = contents(launch, buffer, pattern).changed_input())
      report(verdict, Finding::input_modified, buffer, *damage);
  }
}

void LaunchChecker::judge(std::span<const std::byte> values, const Buffer& buffer, unsigned pattern,
                          Verdict& verdict) {
  Accepted& accepted = accepted_[buffer.output];
  const std::int64_t size = traits(buffer.dtype).bytes;
  const std::int64_t period = tensors_->period(buffer.output) * size;
  for (std::int64_t start = 0; start < std::ssize(values); start += period) {
    const std::span<const std::byte> part = values.subspan(start, period);
    if (!same_bytes(part, accepted.values)) {
      Comparison comparison;
      tensors_->for_each_piece(buffer.output, [&](std::int64_t first, const Expected& expected) {
        comparison.append(compare(part.data() + first * size, expected.size(), expected), first);
      });
      if (comparison.wrong > 0) {
        verdict.finding = is_poison(part.data(), comparison.first_wrong, buffer.dtype, pattern)
                              ? Finding::unwritten
                              : Finding::mismatch;
        verdict.position = start / size + comparison.first_wrong;
        verdict.count = comparison.wrong;
        verdict.error.merge(comparison.error);
        verdict.outputs.resize(tensors_->outputs());
        verdict.outputs[buffer.output].dtype = buffer.dtype;
        verdict.outputs[buffer.output].bytes.assign(part.begin(), part.end());
        return;
      }
      accepted.values.assign(part.begin(), part.end());
      accepted.error = comparison.error;
      accepted.statistics = comparison.statistics;
    }
    verdict.error.merge(accepted.error);
    verdict.statistics.merge(accepted.statistics);
  }
}

Verdict LaunchChecker::inspect_values(const Launch& launch, unsigned pattern, bool is_repeat,
                                      Verdict& verdict) {
  Verdict variation;
  Bytes storage;
  for (std::size_t buffer = 0; buffer < placed_.size() && verdict.finding == Finding::none; ++buffer) {
    const std::int32_t output = launch.buffers[buffer].output;
    if (output < 0) continue;
    const std::span<const std::byte> values = contents(launch, buffer, pattern).elements(storage);
    const Bytes& before = accepted_.at(output).values;
    std::optional<Contents::Damage> changed;
    if (is_repeat && !same_bytes(values.last(before.size()), before)) {
      changed = disagreement(values.last(before.size()), before, *tensors_, output);
    }
    judge(values, launch.buffers[buffer], pattern, verdict);
    if (verdict.finding != Finding::none) verdict.buffer = static_cast<std::int32_t>(buffer);
    // The other integer poison shows an element that was only ever right by luck.
    if (changed && verdict.finding == Finding::mismatch) {
      verdict.finding = Finding::none;
      report(verdict, Finding::nondeterministic, buffer, *changed);
    }
    if (changed) report(variation, Finding::nondeterministic, buffer, *changed);
    if (const auto damage = contents(launch, buffer, pattern).wrong_fill())
      report(verdict, Finding::wrong_fill, buffer, *damage);
  }
  return variation;
}

std::vector<Tensor> LaunchChecker::outputs(const Launch& launch) const {
  std::vector<Tensor> all(tensors_->outputs());
  Bytes storage;
  for (std::size_t buffer = 0; buffer < placed_.size(); ++buffer) {
    const Buffer& layout = launch.buffers[buffer];
    if (layout.output < 0) continue;
    const std::span<const std::byte> values = contents(launch, buffer, 0).elements(storage);
    all[layout.output].dtype = layout.dtype;
    all[layout.output].bytes.assign(values.begin(), values.end());
  }
  return all;
}

void LaunchChecker::begin_check(const protocol::Check& request) {
  const Launch& launch = *request.launch;
  request_ = &request;
  round_ = 0;
  // The last check has just found every input and guard as it was, so only the rest needs new contents.
  const bool is_intact = intact_pattern_ == request.pattern % 2U && launch.buffers == checked_->buffers;
  if (!is_intact) place(launch, Placement::guarded);
  intact_pattern_.reset();
  is_staged_ = false;
  verdict_ = start(launch, request.pattern, is_intact);
}

bool LaunchChecker::launch_next() {
  const Launch& launch = *request_->launch;
  if (round_ == request_->launches || verdict_.finding != Finding::none) return false;
  const unsigned pattern = request_->pattern + round_;
  if (round_ == 0) {
    if (request_->launches > 1) find_prepared(launch);
  } else if (round_ == 1 && request_->with_other_data) {
    run_on_other_data(launch, pattern);
  } else {
    fill(launch, pattern);
  }
  run_steps(launch);
  return true;
}

void LaunchChecker::inspect_launch() {
  const Launch& launch = *request_->launch;
  const unsigned pattern = request_->pattern + round_;
  download();
  inspect_memory(launch, pattern, verdict_);
  const Verdict variation = inspect_values(launch, pattern, round_++ > 0, verdict_);
  if (verdict_.finding != Finding::none || variation.finding == Finding::none) return;
  verdict_.varies = !depends_on_last_launch(launch, pattern);
  if (request_->deterministic || !verdict_.varies)
    report(verdict_, variation.finding, variation.buffer, {variation.position, variation.count});
}

Verdict LaunchChecker::end_check() {
  const protocol::Check& request = *request_;
  const Launch& launch = *request.launch;
  Verdict verdict = std::move(verdict_);
  verdict.contract_is_wider = tensors_->contract_is_wider();
  if (request.return_outputs) verdict.outputs = outputs(launch);
  // A fault of a later launch would not show in a first one.
  if (verdict.finding != Finding::none && round_ == 1 && launch.calls() > 1) {
    blame_call(launch, request.pattern, verdict);
    if (verdict.finding == Finding::mismatch || verdict.finding == Finding::unwritten)
      blame_prepare(launch, request.pattern, verdict);
  }
  if (verdict.finding != Finding::none) return verdict;
  checked_ = request.launch;
  intact_pattern_ = (request.pattern + request.launches - 1) % 2U;
  if (request.guard_page_alignment > 0 && device_.memory() == Memory::host)
    run_against_guard_pages(launch, request.guard_page_alignment);
  return verdict;
}

Verdict LaunchChecker::check(const protocol::Check& request) {
  if (request.unguarded) {
    run_unguarded(*request.launch);
    return {};
  }
  if (request.launches == 0) {
    if (request.guard_page_alignment > 0 && device_.memory() == Memory::host)
      run_against_guard_pages(*request.launch, request.guard_page_alignment);
    return {};
  }
  for (begin_check(request); launch_next();) inspect_launch();
  return end_check();
}

}  // namespace fuselab::worker
