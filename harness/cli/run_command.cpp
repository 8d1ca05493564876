#include <fmt/chrono.h>

#include "harness/cli/console.h"
#include "harness/cli/coverage.h"
#include "harness/cli/dry_run.h"
#include "harness/cli/summary.h"
#include "harness/device/discovery.h"
#include "harness/engine/engine.h"
#include "harness/results/junit.h"
#include "harness/results/results_file.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostProblemsShown = 20;

std::string current_commit() {
  try {
    const Finished git = run_program({{"git", "rev-parse", "HEAD"}}, 10);
    return git.status == 0 ? std::string(trim(git.output)) : "";
  } catch (const StartError&) {
    return "";
  }
}

// Works from any folder, and repeats everything that decides a verdict.
std::string reproduce_command(const RunArguments& arguments, const Result& result) {
  std::string pattern = "^";
  for (const char character : result.id)
    pattern.append(std::string_view("\\^$.|?*+()[]{}").find(character) != std::string_view::npos ? "\\" : "")
        .push_back(character);
  const bool needs_timing = result.assessment.fault.value().message.starts_with("while it was timed") ||
                            (arguments.timed && multiply_adds(*result.c) > 1e7);
  Names words{fs::read_symlink("/proc/self/exe"), needs_timing ? "run" : "check"};
  for (const std::string& config : arguments.configs)
    words.push_back(fs::absolute(config).lexically_normal());
  words.insert(words.end(), {"--device", result.device, "--seed", std::to_string(arguments.seed), "--filter",
                             pattern + "$"});
  if (arguments.timeout_seconds != RunArguments{}.timeout_seconds)
    words.insert(words.end(), {"--timeout", fmt::format("{}", arguments.timeout_seconds)});
  if (!arguments.cxx.empty())
    words.insert(words.end(),
                 {"--cxx", Path(arguments.cxx).has_parent_path() ? fs::absolute(arguments.cxx).string()
                                                                 : arguments.cxx});
  if (arguments.exhaustive) words.emplace_back("--exhaustive");
  if (arguments.sanitize) words.emplace_back("--sanitize");
  std::ranges::transform(words, words.begin(), shell_quote);
  return join(words, " ");
}

// Keeps results as they come, and shows how far the run is.
class Recorder final : public Observer {
 public:
  Recorder(const RunArguments& arguments, const std::vector<KnownFailure>& known, RunRecord& run,
           ResultsFile& file, double variants)
      : arguments_(arguments), known_(known), run_(run), file_(file), bar_(variants) {}

  void begin(const Device& device) {
    device_ = device.id;
    if (!bar_.visible()) print_line(fmt::format("{}: {}", device.id, device.info.name));
    advance("starting", 0);
  }

  void advance(std::string_view stage, double variants) override {
    const std::scoped_lock lock(mutex_);
    bar_.advance(fmt::format("{} on {}", stage, device_), variants);
  }

  void finished(std::vector<Result> results) override {
    const std::scoped_lock lock(mutex_);
    for (Result& result : results) {
      if (is_failure(result.assessment.status)) {
        result.assessment.fault.value().reproduce = reproduce_command(arguments_, result);
        const auto known =
            std::ranges::find_if(known_, [&](const KnownFailure& entry) { return entry.covers(result); });
        if (known != known_.end()) result.known_failure = known->reason;
      }
      file_.append(result);
    }
    if (!bar_.visible()) print_line(fmt::format("  {}: {}", case_id(*results.front().c), tally(results)));
    std::ranges::move(results, std::back_inserter(run_.results));
  }

 private:
  const RunArguments& arguments_;
  const std::vector<KnownFailure>& known_;
  RunRecord& run_;
  ResultsFile& file_;
  ProgressBar bar_;
  std::string device_;
  std::mutex mutex_;
};

Names wanted_devices(const RunArguments& arguments, const std::vector<PlannedCase>& plan) {
  Names ids = arguments.devices;
  for (const Backend backend : {Backend::opencl, Backend::neon}) {
    if (arguments.devices.empty() && count_variants(plan, backend) > 0) ids.emplace_back(name_of(backend));
  }
  return ids;
}

void find_wanted_devices(const Names& ids, const RunArguments& arguments, const WorkerSettings& settings,
                         RunRecord& run) {
  for (const std::string& id : ids) {
    try {
      Device device = find_device(id, settings);
      if (!arguments.label.empty())
        device.key = ids.size() == 1 ? arguments.label : arguments.label + "/" + device.key;
      if (std::ranges::count(run.devices, device.id,
                             [](const DeviceRecord& record) { return record.device.id; }) == 0)
        run.devices.push_back({device, ""});
    } catch (const DeviceError& error) {
      run.problems.push_back(
          fmt::format("the device {} is missing: {}. To do without it, name only the other: --device {}", id,
                      error.what(), backend_of_device_id(id) == Backend::opencl ? "neon" : "opencl"));
    }
  }
}

// False if it was interrupted.
bool run_plan(const std::vector<PlannedCase>& plan, const EngineOptions& options, Recorder& recorder,
              RunRecord& run) {
  for (DeviceRecord& record : run.devices) {
    try {
      recorder.begin(record.device);
      run_on_device(plan, options, record, recorder);
    } catch (const Interrupted&) {
      run.problems.emplace_back("the run was interrupted");
      return false;
    } catch (const std::exception& error) {
      run.problems.push_back(fmt::format("the work on {} stopped: {}", record.device.id, error.what()));
    }
  }
  return true;
}

// Lanes finish in any order; the file has that of the config.
void sort_results(const std::vector<PlannedCase>& plan, RunRecord& run) {
  std::map<const Case*, std::size_t> position_of;
  for (const PlannedCase& planned : plan) position_of.emplace(&planned.c, position_of.size());
  const auto device_position = [&](const Result& result) {
    return std::ranges::find(run.devices, result.device,
                             [](const DeviceRecord& record) { return record.device.id; }) -
           run.devices.begin();
  };
  std::ranges::stable_sort(run.results, {}, [&](const Result& result) {
    return std::pair(device_position(result), position_of.at(result.c));
  });
}

Names input_files(const RunArguments& arguments, const std::vector<Config>& configs,
                  const std::vector<PlannedCase>& plan) {
  Names files = arguments.configs;
  files.push_back(arguments.known_failures);
  for (const Config& config : configs) {
    for (const auto& kernel : config.kernels) files.insert(files.end(), {kernel->path, kernel->source.path});
  }
  for (const PlannedCase& planned : plan) {
    for (const auto& [name, file] : planned.c.inputs) files.push_back(file.path);
  }
  return files;
}

// Tried before the run, so that hours of work do not end in a file that cannot be written.
void require_writable(const RunArguments& arguments, const Names& inputs) {
  require_other_file(arguments.output, inputs);
  require_other_file(arguments.junit, inputs);
  require_other_file(arguments.junit, {arguments.output});
  RunRecord unfinished;
  unfinished.problems = {"the run did not finish"};
  if (std::error_code ignored; !arguments.junit.empty() && !fs::is_other(arguments.junit, ignored))
    write_file(arguments.junit, junit_text(unfinished));
  if (arguments.dump.empty()) return;
  std::error_code error;
  fs::create_directories(arguments.dump, error);
  if (error)
    throw InputError(
        fmt::format("{}: cannot make this folder for --dump: {}", arguments.dump, error.message()));
}

Exit conclude(const RunRecord& run, bool uninterrupted) {
  for (std::size_t index = 0; index < std::min(run.problems.size(), kMostProblemsShown); ++index)
    print_warning(run.problems[index]);
  if (run.problems.size() > kMostProblemsShown)
    print_warning(
        fmt::format("and {} more, which the results file lists", run.problems.size() - kMostProblemsShown));
  if (!uninterrupted) return Exit::interrupted;
  if (std::ranges::any_of(run.results, [](const Result& result) {
        return is_failure(result.assessment.status) && !result.known_failure;
      }))
    return Exit::failed;
  return run.problems.empty() ? Exit::passed : Exit::unchecked;
}

}  // namespace

Exit run_command(const RunArguments& arguments) {
  const Clock::time_point start = Clock::now();
  ConfigReader reader;
  std::vector<Config> configs;
  configs.reserve(arguments.configs.size());
  for (const std::string& file : arguments.configs) configs.push_back(reader.read(JsonNode::load(file)));
  const std::vector<KnownFailure> known = arguments.known_failures.empty()
                                              ? std::vector<KnownFailure>{}
                                              : read_known_failures(JsonNode::load(arguments.known_failures));
  const std::vector<PlannedCase> plan = make_plan(configs, arguments.filter);
  const Names device_ids = wanted_devices(arguments, plan);
  std::set<Backend> backends;
  for (const std::string& id : device_ids) backends.insert(backend_of_device_id(id));
  if (arguments.dry_run) return print_plan(plan, backends, arguments.show_macros);

  require_writable(arguments, input_files(arguments, configs, plan));
  const EngineOptions options{{prepare_cache_folder(arguments.cache), arguments.timeout_seconds},
                              arguments.seed,
                              arguments.jobs > 0 ? arguments.jobs : usable_processors(),
                              arguments.cxx,
                              arguments.timed,
                              arguments.exhaustive,
                              arguments.sanitize,
                              arguments.dump};
  RunRecord run;
  run.command = arguments.timed ? "run" : "check";
  run.started = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)));
  run.seed = arguments.seed;
  run.configs = arguments.configs;
  const OrphanReaper reaper;
  catch_interrupts();
  ResultsFile file(arguments.output.empty() ? new_results_path(configs.front().name, run.started)
                                            : Path(arguments.output));

  // The name is claimed by an empty file, which must not be what a killed run leaves.
  if (arguments.output.empty()) file.save(run);

  bool uninterrupted = false;
  try {
    run.commit = current_commit();
    find_wanted_devices(device_ids, arguments, options.worker, run);
    double variants = 0;
    for (const DeviceRecord& record : run.devices)
      variants += static_cast<double>(count_variants(plan, record.device.backend));
    Recorder recorder(arguments, known, run, file, variants);
    uninterrupted = run_plan(plan, options, recorder, run);
  } catch (const Interrupted&) {
    run.problems.emplace_back("the run was interrupted");
  }
  run.complete = run.problems.empty();
  if (run.complete)
    run.problems = unchecked_work(run, configs, plan, !arguments.filter.empty(), !arguments.devices.empty());
  run.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  sort_results(plan, run);
  file.finish(run);
  if (!arguments.junit.empty()) write_file(arguments.junit, junit_text(run));

  print_summary(run, known);
  print_line(fmt::format("{}: {}", run.complete ? "Results" : "Incomplete results", file.path().string()));
  return conclude(run, uninterrupted);
}

}  // namespace fuselab
