#include "harness/device/compile/source_hash.h"
#include "harness/device/discovery.h"
#include "harness/gate/case_check.h"
#include "harness/results/compare/acknowledged.h"
#include "harness/results/file_kinds.h"
#include "harness/run/history.h"
#include "harness/run/selection.h"
#include "harness/run/session.h"
#include "harness/spec/macros.h"
#include "harness/spec/quantization_fit.h"
#include "harness/tune/replay.h"
#include "harness/tune/tuner.h"

namespace fuselab {

// The commands check, run and tune.
namespace {

constexpr std::size_t kDefaultEvaluations = 200;
constexpr int kFurtherMeasurements = 2;

// A budget starts now. With no limit at all, a search that is not exhaustive gets the default number.
TuneOptions tune_options(const RunRequest& request) {
  TuneOptions options;
  options.strategy = request.strategy;
  options.occurrences = request.occurrences;
  if (request.budget_seconds > 0) options.end = seconds_from_now(request.budget_seconds);
  if (!options.end && options.strategy != Strategy::exhaustive) options.max_evals = kDefaultEvaluations;
  if (request.max_evals > 0) options.max_evals = request.max_evals;
  return options;
}

std::string exact_pattern(const std::string& id) {
  std::string pattern = "^";
  for (const char character : id)
    pattern.append(std::string_view("\\^$.|?*+()[]{}").find(character) != std::string_view::npos ? "\\" : "")
        .push_back(character);
  return pattern + "$";
}

std::string build_text(const Case& c, const Variant& variant) {
  std::string text = "\t" + variant.kernel->source.path.string();
  for (const InputKind kind : input_kinds(c.dtype)) {
    QuantizationFit fit(c, kind);
    const ResolvedCase* resolved = fit.for_variant(variant);
    if (resolved == nullptr) continue;
    for (const auto& [name, value] : macros_for(Binding(variant, *resolved)))
      text += fmt::format("\t-D{}={}", name, value);
    break;
  }
  return text;
}

class ConfigRun {
 public:
  ConfigRun(const RunRequest& request, Progress& progress)
      : request_(request),
        progress_(progress),
        tuning_(tune_options(request)),
        threshold_(read_threshold(request.threshold)),
        selection_(request),
        session_(request, selection_.device_ids(), {request.baseline}, progress, selection_.kernels()) {}

  RunOutcome run() {
    RunRecord& run = session_.run();
    run.acknowledged = read_acknowledged(request_.acknowledged);
    const std::vector<CoverageRequirement> requirements =
        selection_.narrow(session_.devices(), run, progress_);
    index_results();
    if (!request_.baseline.empty()) read_baseline();
    session_.open(selection_.name(),
                  [this](const std::string& device, const Result& result) -> std::optional<std::string> {
                    const std::optional<Slot> slot = find_slot(device, result);
                    if (!slot) return std::nullopt;
                    return source_hash(variant_in(*slot, result).value(), slot->planned->c, request_.cxx);
                  });
    run.budget = request_.budget_seconds;
    progress_.expect(static_cast<double>(work_from(0)));
    session_.work(std::bind_front(&ConfigRun::reproduce_command, this),
                  std::bind_front(&ConfigRun::work_on, this));
    sort_results(run);
    RunOutcome outcome = session_.finish(requirements);
    // An incomplete run would be blamed for all that it did not get to.
    if (!baseline_ || !outcome.run.complete) return outcome;
    outcome.baseline = std::move(baseline_);
    const Exit compared =
        outcome.comparison.emplace(compare_runs(*outcome.baseline, outcome.run, threshold_)).exit();
    // A shard may have no case at all.
    const bool is_idle = outcome.run.shard && outcome.run.results.empty();
    if (outcome.exit != Exit::failed && compared != Exit::passed && !is_idle) outcome.exit = compared;
    return outcome;
  }

 private:
  struct Slot {
    std::size_t position = 0;
    const PlannedCase* planned = nullptr;
    // Null for the slot that a case's unlisted variants share.
    const Variant* variant = nullptr;
  };

  void index_results() {
    std::size_t position = 0;
    for (const Device& device : session_.devices()) {
      const Plan& plan = selection_.plan_for(slots_.size());
      auto& slots = slots_[device.id];
      for (const PlannedCase& planned : plan) {
        for (const Variant& variant : planned.variants) {
          if (variant.kernel->backend == device.backend)
            slots[result_key(planned.id, variant_id(variant))] = {position++, &planned, &variant};
        }
        if (!planned.unlisted.empty()) slots[planned.id] = {position++, &planned, nullptr};
      }
    }
  }

  static std::optional<Variant> variant_in(const Slot& slot, const Result& result) {
    if (slot.variant != nullptr) return *slot.variant;
    for (const VariantSpace& space : slot.planned->unlisted) {
      std::optional<Variant> variant = variant_of(result.variant, space.kernel());
      if (variant && space.contains(*variant)) return variant;
    }
    return std::nullopt;
  }

  std::optional<Slot> find_slot(const std::string& device, const Result& result) const {
    const auto& slots = slots_.at(device);
    if (const auto found = slots.find(result.key()); found != slots.end()) return found->second;
    const auto shared = slots.find(result.case_id);
    return shared != slots.end() && variant_in(shared->second, result) ? std::optional(shared->second)
                                                                       : std::nullopt;
  }

  Slot slot_of(const Result& result) const { return find_slot(result.device, result).value(); }

  // Lanes finish in any order; the file has that of the config.
  void sort_results(RunRecord& run) {
    std::multimap<std::size_t, Result> sorted;
    for (; !run.results.empty(); run.results.pop_front()) {
      const std::size_t position = slot_of(run.results.front()).position;
      sorted.emplace(position, std::move(run.results.front()));
    }
    for (; !sorted.empty(); sorted.erase(sorted.begin()))
      run.results.push_back(std::move(sorted.begin()->second));
  }

  // On this device and the later ones: in cases for a search, and otherwise in variants.
  std::size_t work_from(std::size_t first) const {
    std::size_t amount = 0;
    for (std::size_t device = first; device < session_.devices().size(); ++device) {
      for (const PlannedCase& planned : selection_.plan_for(device)) {
        const std::size_t variants = variants_on(planned, session_.devices()[device]).size();
        amount += request_.command == RunKind::tune ? std::min<std::size_t>(variants, 1) : variants;
      }
    }
    return amount;
  }

  void work_on(std::size_t device, DeviceRunner& runner, ResultStore& store) {
    const Plan& plan = selection_.plan_for(device);
    if (request_.command == RunKind::tune)
      return tune_on_device(plan, runner, tuning_, TableLookup(selection_.table(), runner.device_record()),
                            work_from(device + 1));
    // A variant must seem slower three times running before it raises an alarm.
    int round = 0;
    do {
      run_full_sweep(plan, runner, selection_.matches_for(device));
    } while (round++ < kFurtherMeasurements && forget_suspect_times(runner.device_record(), store));
  }

  // Without its timing, a result is timed again. False if none seems slower than the baseline.
  bool forget_suspect_times(const DeviceRecord& device, ResultStore& store) {
    if (!baseline_ || device.emulated) return false;
    std::int64_t suspects = 0;
    for (const TimedPair& pair : compare_runs(*baseline_, session_.run(), threshold_).timed) {
      if (pair.speed != Speed::slower || pair.after->device != device.id) continue;
      store.find(device.id, pair.after->key())->timing.reset();
      ++suspects;
    }
    if (suspects > 0)
      progress_.note(fmt::format("Measuring again {} that may be slower than the baseline",
                                 counted(suspects, "variant")));
    return suspects > 0;
  }

  // Without what this run was not asked for, which must not count as vanished.
  void read_baseline() {
    std::set<std::string> keys;
    for (const auto& [device, slots] : slots_) {
      for (const auto& [key, slot] : slots) keys.insert(key);
    }
    baseline_ = std::make_unique<Baseline>(load_baseline(request_.baseline, session_.run(), keys, progress_));
    std::set<std::string> left_out;
    for (const PlannedCase& planned : selection_.plan()) {
      if (planned.filtered_out) left_out.insert(planned.id);
    }
    const IdFilter selects = id_filter(request_.filter);
    std::erase_if(baseline_->results, [&](const Result& result) {
      const bool is_named = request_.devices.empty() ||
                            std::ranges::count(session_.run().devices, baseline_->device_of(result).backend,
                                               &DeviceRecord::backend) > 0;
      return !is_named || !(keys.contains(result.key()) || selects(result.id)) ||
             left_out.contains(result.case_id);
    });
    std::erase_if(baseline_->devices, [&](const DeviceRecord& device) {
      return std::ranges::count(baseline_->results, device.id, &Result::device) == 0;
    });
  }

  // Works from any folder, and repeats everything that decides a verdict.
  Names reproduce_command(const Result& result) {
    // Under emulation, `check` would shrink a large case.
    const bool needs_run = result.fault->while_timed ||
                           (request_.command != RunKind::check && is_large(slot_of(result).planned->c));
    Names words = session_.command_words(needs_run ? RunKind::run : RunKind::check, selection_.config_files(),
                                         result.device);
    words.insert(words.end(), {"--filter", exact_pattern(result.id)});
    if (selection_.follows_table() || request_.files.empty())
      words.insert(words.end(), {"--table", absolute_text(request_.table)});
    if (selection_.follows_table() && !request_.label.empty())
      words.insert(words.end(), {"--label", request_.label});
    return words;
  }

  const RunRequest& request_;
  Progress& progress_;
  TuneOptions tuning_;
  std::optional<double> threshold_;
  Selection selection_;
  std::unique_ptr<Baseline> baseline_;
  Session session_;
  // By the device's id, and then by Result::key, or by the id of a case with unlisted variants.
  std::map<std::string, std::unordered_map<std::string, Slot>> slots_;
};

}  // namespace

RunOutcome run_configs(const RunRequest& request, Progress& progress) {
  return ConfigRun(request, progress).run();
}

Exit list_variants(const RunRequest& request, Progress& progress) {
  Selection selection(request);
  read_acknowledged(request.acknowledged);
  if (!request.known_failures.empty()) read_known_failures(JsonNode::load(request.known_failures));
  // Only a table's choices depend on the device itself.
  std::optional<Session> session;
  if (selection.follows_table())
    session.emplace(request, selection.device_ids(), Names{}, progress, selection.kernels());
  if (session && !session->run().problems.empty()) throw DeviceError(session->run().problems.front());
  RunRecord run;
  selection.narrow(session ? session->devices() : std::vector<Device>{}, run, progress);
  std::int64_t cases = 0;
  std::int64_t variants = 0;
  bool all_claimed = true;
  for (const PlannedCase& planned : selection.plan()) {
    if (planned.filtered_out) continue;
    ++cases;
    const std::int64_t before = variants;
    for (const Variant& variant : planned.variants) {
      if (std::ranges::count(selection.device_ids(), variant.kernel->backend, backend_of_device_id) == 0)
        continue;
      ++variants;
      progress.note(planned.id + "/" + variant_id(variant) +
                    (request.show_macros ? build_text(planned.c, variant) : ""));
    }
    for (const VariantSpace& space : planned.unlisted) {
      if (std::ranges::count(selection.device_ids(), space.kernel().backend, backend_of_device_id) > 0)
        progress.note(fmt::format("{}/{}: the search draws further variants from {:.0f} combinations",
                                  planned.id, space.kernel().name, count_combinations(space.lists())));
    }
    if (variants > before) continue;
    all_claimed = false;
    progress.warn(
        fmt::format("nothing would be checked for {}: {}", planned.id, describe_unclaimed(planned)));
  }
  for (const std::string& line : run.left_out) progress.warn(line);
  progress.note(counted(cases, "case") + ", " + counted(variants, "variant"));
  return all_claimed && variants > 0 ? Exit::passed : Exit::unchecked;
}

RunOutcome replay_search(const RunRequest& request) {
  require_replaceable(request.output, FileKind::results);
  const Clock::time_point start = Clock::now();
  const TuneOptions options = tune_options(request);
  RunRecord run = new_run(request);
  replay(request.replay, options.strategy, options.max_evals, run);
  run.configs = {request.replay};
  run.complete = true;
  run.seconds = rounded(seconds_since(start));
  run.problems = coverage_gaps(run, {{Covered::a_case, "replay", "in " + request.replay, ""}});
  run.file = request.output.empty() ? new_results_path("replay", run.started) : Path(request.output);
  save_run(run);
  return {exit_of(run), std::move(run)};
}

}  // namespace fuselab
