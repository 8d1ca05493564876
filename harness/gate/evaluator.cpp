#include "harness/gate/evaluator.h"

#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "harness/device/compile/signature_check.h"
#include "harness/gate/device_access.h"
#include "harness/gate/device_variants.h"
#include "harness/gate/error_statistics.h"
#include "harness/gate/sampling.h"
#include "harness/gate/sanitizer_report.h"
#include "harness/spec/launch_plan.h"

namespace fuselab {
namespace {

using namespace protocol;

// As much as any buffer has without guard pages.
constexpr std::int32_t kLargestAlignment = 256;
constexpr std::size_t kMostLogLines = 30;
constexpr std::size_t kMostLogBytes = 6000;
constexpr int kRetriesAlone = 4;
constexpr const char* kErratic = "; other launches on the same inputs passed";
constexpr const char* kOnlyConstants =
    "but it is not timed, so it may only read constants and write `buffers`; move work on data to `steps`";
constexpr std::size_t kCopySamples = 5;
constexpr std::int32_t kLaunchesToShowLeak = 64;

// Ends an evaluation early.
struct LaunchFailure : std::exception {
  explicit LaunchFailure(Outcome result) : outcome(std::move(result)) {}
  Outcome outcome;
};

std::string excerpt(std::string_view log) {
  Names lines = split_lines(trim(log).substr(0, kMostLogBytes));
  // Warnings must not push the first error out.
  const auto error = std::ranges::find_if(
      lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
  if (error != lines.end() && error - lines.begin() > 8) lines.erase(lines.begin(), error);
  if (lines.size() > kMostLogLines) lines.resize(kMostLogLines);
  return join(lines, "\n");
}

// A damaged cache, a full disk or a broken driver would end a launch in this way too.
bool may_be_the_machines(const Outcome& outcome) {
  return outcome.status == Status::crash && outcome.kind != FaultKind::memory;
}

// Such as "in step 2 (multiply): ", where the manifest has several calls.
std::string call_prefix(const Launch& launch, std::int32_t call) {
  if (call < 0 || std::cmp_greater_equal(call, launch.calls()) || launch.call(call).label.empty()) return "";
  return fmt::format("in {}: ", launch.call(call).label);
}

std::string describe_verdict(const TestVector& test, const Launch& launch, const Verdict& verdict) {
  const Buffer& buffer = launch.buffers.at(verdict.buffer);
  if (verdict.finding == Finding::prepare) {
    return fmt::format(
        "`prepare` {} {}, {}", verdict.count > 0 ? "wrote to" : "reads",
        verdict.count > 0 || buffer.output < 0 ? buffer.name : test.resolved.name(buffer.input).name,
        kOnlyConstants);
  }
  if (verdict.finding == Finding::wrong_fill) {
    return fmt::format("place {} of {}'s {} holds no element, and is not its fill of {} ({} wrong)",
                       verdict.position / traits(buffer.dtype).bytes, buffer.name,
                       buffer.layout.empty() ? "padded buffer" : "layout", buffer.final_fill,
                       counted(verdict.count, "spare place"));
  }
  return describe_finding(test, buffer, verdict);
}

void note_pass(const Device& device, Candidate& candidate, const TestVector& test, const Verdict& verdict) {
  Assessment& assessment = candidate.assessment;
  assessment.largest_tensor = std::max(assessment.largest_tensor, test.resolved.largest_tensor());
  candidate.contract_is_wider |= verdict.contract_is_wider;
  if (verdict.varies) assessment.extras["equal_launches"] = "no: their results differ, within the bound";
  if (candidate.trial == nullptr || candidate.trial->fit == nullptr)
    judge_statistics(device, candidate, test, verdict.statistics);
}

}  // namespace

Outcome Evaluator::outcome_of(const Reply& reply, const Launch& launch) const {
  if (const auto* refused = std::get_if<Refused>(&reply)) {
    if (refused->reason == Refusal::beyond_limits)
      return {Status::skipped, FaultKind::device_limit, refused->message};
    if (refused->reason == Refusal::build_failed)
      return {Status::build_error, FaultKind::signature, excerpt(refused->message)};
    // A driver that has reported a fault cannot be trusted with the next kernel.
    worker_.stop();
    return {Status::crash, FaultKind::driver, refused->message};
  }
  const auto* died = std::get_if<Died>(&reply);
  if (died == nullptr)
    return {Status::crash, FaultKind::signal, "the kernel broke the worker's stream of replies"};
  Outcome outcome = outcome_of_death(*died, launch);
  outcome.message.insert(0, call_prefix(launch, died->call));
  // Poison may have been taken for an index.
  for (std::size_t buffer = 0; buffer < launch.buffers.size(); ++buffer) {
    if (died->call < 0 || died->call >= std::ssize(launch.prepare) || !launch.buffers[buffer].is_data() ||
        !launch.call(died->call).is_given(buffer))
      continue;
    outcome.message +=
        fmt::format("\n`prepare` is given {}, {}", launch.buffers[buffer].name, kOnlyConstants);
    break;
  }
  return outcome;
}

Outcome Evaluator::outcome_of_death(const Died& died, const Launch& launch) const {
  if (died.cause == Death::guard_page && died.buffer < std::ssize(launch.buffers)) {
    return {Status::fail,
            FaultKind::out_of_bounds,
            "read or wrote memory " + describe_place(launch.buffers[died.buffer], died.position) +
                ", and hit a guard page",
            {.buffer = died.buffer, .position = died.position, .error = {}, .outputs = {}},
            launch.buffers[died.buffer]};
  }
  std::string message = "the kernel " + describe(died, worker_.timeout_seconds());
  if (died.cause == Death::timeout) return {Status::timeout, FaultKind::timeout, message};
  if (died.finding.empty() && !trim(worker_.printed()).empty())
    message += "; it printed:\n" + excerpt(worker_.printed().substr(0, 1000));
  return {Status::crash,
          died.cause == Death::exit     ? FaultKind::exit
          : died.cause == Death::memory ? FaultKind::memory
                                        : FaultKind::signal,
          message};
}

template <typename Wanted>
Wanted Evaluator::expect(Reply reply, const Launch& launch) const {
  if (auto* wanted = std::get_if<Wanted>(&reply)) return std::move(*wanted);
  throw LaunchFailure(outcome_of(reply, launch));
}

std::optional<Evaluator::Prepared> Evaluator::prepare(Candidate& candidate, const TestVector& test,
                                                      bool may_build) {
  const Manifest& kernel = *candidate.variant.kernel;
  const Binding binding(candidate.variant, test.resolved);
  Launch launch;
  try {
    launch = plan_launch(binding);
  } catch (const NotLaunchable& error) {
    throw LaunchFailure({Status::skipped, FaultKind::local_size, error.what()});
  } catch (const ManifestError& error) {
    throw LaunchFailure({Status::build_error,
                         FaultKind::manifest,
                         error.what() + std::string("; add to `requires` if that is not meant to work"),
                         {},
                         {},
                         error.out_of_range()});
  }
  const BuildSpec spec(binding, candidate.alone);
  const std::optional<Program> built = pool_.builder().find(spec);
  if (!built && !may_build) return std::nullopt;
  const Program program = built ? *built : pool_.builder().rebuild(spec, worker_);
  if (!pool_.is_sanitizer()) candidate.builds.insert(program.spec);
  if (!program.binary) {
    if (const auto lack = lack_behind_build_error(excerpt(program.failure.log), pool_.device()))
      throw LaunchFailure({Status::skipped, FaultKind::feature, *lack});
    const std::optional<std::string> missing =
        kernel.backend == Backend::opencl
            ? describe_missing_extension(program.failure.log, pool_.device().info.features)
            : std::nullopt;
    throw LaunchFailure({program.failure.timed_out ? Status::timeout : Status::build_error,
                         program.failure.timed_out ? FaultKind::timeout : FaultKind::compile,
                         missing.value_or(excerpt(program.failure.log))});
  }
  for (std::vector<Call>* calls : {&launch.steps, &launch.prepare}) {
    for (Call& call : *calls) {
      const std::string& letters =
          program.signatures.at(std::ranges::find(spec.entries, call.entry) - spec.entries.begin());
      if (const std::optional<std::string> mismatch = fit_to_signature(candidate.variant, call, letters))
        throw LaunchFailure({Status::build_error, FaultKind::signature, *mismatch});
      call.entry += program.suffix;
    }
  }
  launch.program = program.binary->hash;
  candidate.assessment.built_alone &= program.alone() || pool_.is_sanitizer();
  return Prepared{std::move(launch), program};
}

std::optional<Evaluator::Prepared> Evaluator::try_to_prepare(Candidate& candidate, const TestVector& test,
                                                             bool may_build) {
  try {
    return prepare(candidate, test, may_build);
  } catch (const LaunchFailure&) {
    return std::nullopt;
  }
}

Launch Evaluator::set_up(Candidate& candidate, const TestVector& test) {
  const auto [launch, program] = prepare(candidate, test, true).value();
  Reply loaded = worker_.load(launch.program, program.binary->bytes);
  // The driver has built this very binary, so refusing it is a fault of the driver's.
  if (auto* refused = std::get_if<Refused>(&loaded);
      refused != nullptr && pool_.device().backend == Backend::opencl)
    refused->reason = Refusal::device_error;
  expect<Done>(std::move(loaded), launch);
  expect<Done>(test.send_to(worker_), launch);
  return launch;
}

Check Evaluator::request_for(std::shared_ptr<const Launch> launch, const Candidate& candidate,
                             const TestVector& test, const CheckOptions& options) const {
  if (options.slack || options.adjust) {
    Launch changed = *launch;
    for (Buffer& buffer : changed.buffers) buffer.bytes += options.slack ? options.slack(buffer) : 0;
    if (options.adjust) options.adjust(changed);
    launch = std::make_shared<const Launch>(std::move(changed));
  }
  return {.launch = std::move(launch),
          .launches = options.launches,
          // Each kind of input has its own guard bytes, the same in every run.
          .pattern = static_cast<std::uint8_t>(test.kind.value_or(InputKind::ordinary)),
          .guard_page_alignment = options.guard_pages ? candidate.alignment : 0,
          .return_outputs = options.return_outputs,
          .unguarded = pool_.is_sanitizer(),
          .timeout_factor = options.timeout_factor,
          .with_other_data = options.with_other_data,
          .deterministic = candidate.variant.kernel->deterministic};
}

Evaluator::Answer Evaluator::ask(Candidate& candidate, const TestVector& test, const CheckOptions& options) {
  if (ahead_) return std::exchange(ahead_, std::nullopt).value();
  const Check request =
      request_for(std::make_shared<const Launch>(set_up(candidate, test)), candidate, test, options);
  return {request, worker_.ask(request)};
}

Outcome Evaluator::check(Candidate& candidate, const TestVector& test, const CheckOptions& options) {
  while (true) {
    auto [request, reply] = ask(candidate, test, options);
    const Launch& launch = *request.launch;
    if (const std::optional<SanitizerFinding> finding =
            pool_.is_sanitizer() ? read_sanitizer_report(worker_.printed()) : std::nullopt) {
      // Oclgrind stops reporting after so many findings.
      worker_.stop();
      return {finding->kind == FaultKind::other ? Status::crash : Status::fail, finding->kind,
              finding->message};
    }
    // Against a guard page only a fault in that page counts: a correct kernel may need alignment.
    const auto* died = std::get_if<Died>(&reply);
    if (died != nullptr && died->against_guard_pages && died->cause != Death::guard_page &&
        died->finding.empty()) {
      candidate.alignment =
          candidate.alignment >= kLargestAlignment ? 0 : std::max(16, 2 * candidate.alignment);
      if (candidate.alignment == 0) {
        candidate.assessment.leave_out(
            "guard_pages", fmt::format("next to them the kernel {}, also with buffers aligned to {} bytes",
                                       describe(*died, worker_.timeout_seconds()), kLargestAlignment));
      }
      continue;
    }
    Outcome outcome{.verdict = expect<Verdict>(std::move(reply), launch)};
    if (outcome.verdict.finding == Finding::none) {
      note_pass(pool_.device(), candidate, test, outcome.verdict);
      return outcome;
    }
    outcome.status = Status::fail;
    outcome.kind = outcome.verdict.finding == Finding::wrong_fill
                       ? FaultKind::mismatch
                       : static_cast<FaultKind>(outcome.verdict.finding);
    outcome.buffer = launch.buffers.at(outcome.verdict.buffer);
    outcome.message =
        call_prefix(launch, outcome.verdict.call) + describe_verdict(test, launch, outcome.verdict);
    if (outcome.kind == FaultKind::nondeterministic && options.with_other_data)
      outcome.message += "; a launch on other data came between them, and may have left something behind";
    return outcome;
  }
}

Outcome Evaluator::attempt(Candidate& candidate, const TestVector& test,
                           const std::function<Outcome()>& work) {
  static std::atomic<std::int64_t> driver_errors = 0;
  const auto run = [&] {
    try {
      return worker_.persist(work);
    } catch (const LaunchFailure& failure) {
      if (failure.outcome.kind == FaultKind::driver) ++driver_errors;
      return failure.outcome;
    }
  };
  std::optional<DeviceAccess> access(std::in_place, candidate.cleared_after.has_value());
  Outcome first = run();
  // A second error is the kernel's own, unless another kernel's has come between and spoilt the worker.
  if (const auto before = candidate.cleared_after; before && first.kind == FaultKind::driver) {
    candidate.crashes_by_itself = driver_errors == *before + 1;
    candidate.cleared_after.reset();
  }
  if (!may_be_the_machines(first) || pool_.is_sanitizer() || std::exchange(candidate.crashes_by_itself, true))
    return first;
  const Manifest& kernel = *candidate.variant.kernel;
  // A NEON program has a checksum, and no driver stands between it and the processor.
  if (kernel.backend != Backend::opencl) {
    pool_.builder().require_working_device(kernel.backend, worker_);
    return first;
  }
  // When one kernel makes a GPU reset, those of other processes end with an error too.
  if (first.kind == FaultKind::driver) access.emplace(true);
  const bool repeats = may_be_the_machines(run());
  Worker::CleanState clean(worker_);
  pool_.builder().rebuild({Binding(candidate.variant, test.resolved), candidate.alone}, worker_);
  Outcome cleanly = run();
  for (int launch = 1; launch < kRetriesAlone && cleanly.status == Status::pass; ++launch) cleanly = run();
  if (may_be_the_machines(cleanly)) pool_.builder().require_working_device(kernel.backend, worker_);
  if (may_be_the_machines(cleanly) || cleanly.status == Status::build_error) return cleanly;
  if (repeats || clean.cache_was_emptied()) {
    clean.blame_cache();
    candidate.crashes_by_itself = false;
    return cleanly;
  }
  if (first.kind == FaultKind::driver && !is_failure(cleanly.status)) {
    candidate.cleared_after = driver_errors;
    candidate.met_passing_trouble = true;
    candidate.assessment.extras["driver_error"] =
        "did not come back with the device to itself: " + first.message;
    return cleanly;
  }
  first.message += kErratic;
  return is_failure(cleanly.status) ? cleanly : first;
}

Outcome Evaluator::evaluate(Candidate& candidate, const TestVector& test, const CheckOptions& options) {
  return attempt(candidate, test, [&] { return check(candidate, test, options); });
}

Outcome Evaluator::confirm(Candidate& candidate, const TestVector& test, const CheckOptions& options) {
  Outcome first = evaluate(candidate, test, options);
  if (first.kind == FaultKind::memory) {
    // Other variants may have leaked most of it. A fresh worker shows whether this one does.
    CheckOptions repeated = options;
    repeated.launches = kLaunchesToShowLeak;
    first = evaluate(candidate, test, repeated);
  }
  if (!is_failure(first.status) || candidate.alone || first.kind == FaultKind::manifest) return first;
  const BuildSpec spec(Binding(candidate.variant, test.resolved), false);
  if (pool_.builder().program(spec, worker_).alone()) return first;

  Candidate batched = candidate;
  candidate.alone = true;
  Outcome alone;
  for (int attempt = 0; attempt < kRetriesAlone && !is_failure(alone.status); ++attempt)
    alone = evaluate(candidate, test, options);
  if (is_failure(alone.status)) return alone;
  // The batch is to blame only if it fails in just the same way again; otherwise the kernel is erratic.
  if (first.kind != FaultKind::nondeterministic && evaluate(batched, test, options).message == first.message)
    return alone;
  if (first.status == Status::fail) first.kind = FaultKind::nondeterministic;
  first.message += kErratic;
  return first;
}

Timing Evaluator::measure(Candidate& candidate, const TestVector& test, const Sampler& sampler) {
  Timing timing;
  const Stage stage{set_up(candidate, test.for_timing(worker_))};
  expect<Done>(worker_.ask(stage), stage.launch);
  timing.unit = pool_.device().emulated() ? Unit::instructions : Unit::ns;
  timing.threads = 1;
  for (const Call& step : stage.launch.steps)
    timing.threads = std::max(timing.threads, std::ssize(step.shares));
  const Sample request{purpose_ == Purpose::time && !timing.counted() &&
                       pool_.device().info.type == DeviceType::cpu};
  std::vector<Cost> costs;
  const auto sample = [&] {
    return costs.emplace_back(expect<Cost>(worker_.ask(request), stage.launch)).value;
  };
  // A first call also counts the loader's work of binding symbols.
  if (timing.counted()) sample();
  timing.samples = timing.counted() ? Samples{sample()} : sampler(sample);
  for (const Cost& cost : std::span(costs).last(request.with_yardsticks ? timing.samples.size() : 0)) {
    timing.yardsticks[0].push_back(cost.compute);
    timing.yardsticks[1].push_back(cost.memory);
  }
  return timing;
}

Outcome Evaluator::time(Candidate& candidate, const TestVector& test, const Sampler& sampler,
                        Timing& timing) {
  return attempt(candidate, test, [&] {
    timing = measure(candidate, test, sampler);
    return Outcome{};
  });
}

std::int64_t Evaluator::time_copy(std::int64_t bytes) {
  const auto copy_once = [&] { return worker_.persist([&] { return worker_.ask(Copy{bytes}); }); };
  // Another program may have made the GPU reset.
  const auto copy = [&] {
    Reply reply = copy_once();
    if (!std::holds_alternative<Refused>(reply)) return reply;
    worker_.stop();
    return copy_once();
  };
  try {
    // This first copy also builds the kernels that copy.
    if (!std::holds_alternative<Cost>(copy())) {
      Worker::CleanState clean(worker_);
      expect<Cost>(copy(), {});
      clean.blame_cache();
    }
    Samples samples(pool_.device().emulated() ? 1 : kCopySamples);
    std::ranges::generate(samples, [&] { return expect<Cost>(copy(), {}).value; });
    return median(samples);
  } catch (const LaunchFailure& failure) {
    throw DeviceError("cannot measure the copy rate: " + failure.outcome.message);
  }
}

Clocks Evaluator::clocks() {
  const Reply reply = worker_.persist([&] { return worker_.ask(ReadClocks{}); });
  return std::holds_alternative<Clocks>(reply) ? std::get<Clocks>(reply) : Clocks{};
}

}  // namespace fuselab
