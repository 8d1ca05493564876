#include "harness/cli/session.h"

#include <fmt/chrono.h>

#include "harness/cli/summary.h"
#include "harness/device/discovery.h"
#include "harness/device/processor_list.h"
#include "harness/device/remote_host.h"
#include "harness/results/clocks.h"
#include "harness/results/junit.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostProblemsShown = 20;
// sshd starts to refuse at ten connections that are opening at once.
constexpr std::size_t kMostConnections = 8;

std::string current_commit() {
  try {
    const Finished git = run_program({{"git", "rev-parse", "HEAD"}}, 10);
    return git.status == 0 ? std::string(trim(git.output)) : "";
  } catch (const StartError&) {
    return "";
  }
}

// Tried before the run, so that hours of work do not end in a file that cannot be written.
void require_writable(const SessionArguments& arguments, Names inputs) {
  inputs.insert(inputs.end(), arguments.files.begin(), arguments.files.end());
  inputs.insert(inputs.end(), {arguments.known_failures, arguments.table});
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

EngineOptions engine_options(const SessionArguments& arguments, const Path& cache) {
  const std::size_t processors =
      arguments.remote.empty() ? usable_processors() : std::min(usable_processors(), kMostConnections);
  return {worker_settings(arguments, cache), cache, arguments.seed,
          arguments.jobs > 0 ? arguments.jobs : processors, arguments.cxx, arguments.command != "check",
          arguments.exhaustive, arguments.sanitize,
          // A graph dumps its outputs itself.
          arguments.command == "graph" ? "" : arguments.dump};
}

ResultsFile open_results(const SessionArguments& arguments, const std::string& name, const Names& inputs,
                         const RunRecord& run) {
  require_writable(arguments, inputs);
  catch_interrupts();
  if (!arguments.output.empty()) return ResultsFile(arguments.output);
  if (const std::optional<Path> last =
          arguments.resume ? last_results_path(name, run.details["request"]) : std::nullopt)
    return ResultsFile(*last);
  ResultsFile file(new_results_path(name, run.started));
  // The name is claimed by an empty file, which must not be what a killed run leaves.
  file.save(run);
  return file;
}

RunRecord new_run(const SessionArguments& arguments, const std::string& request) {
  RunRecord run;
  run.command = arguments.command;
  run.started = now_text();
  run.seed = arguments.seed;
  run.configs = arguments.files;
  run.commit = current_commit();
  run.details["request"] = hash_text(request).substr(0, 16);
  return run;
}

}  // namespace

WorkerSettings worker_settings(const HostArguments& arguments, const Path& cache) {
  return {!arguments.remote.empty()
              ? remote_host(ssh_launcher(arguments.remote), arguments.remote, arguments.cache_mebibytes)
          : !arguments.via.empty()
              ? remote_host(launcher_words(arguments.via), "the far end of --via", arguments.cache_mebibytes)
              : local_host(cache),
          arguments.timeout_seconds, read_processor_list(arguments.cpus)};
}

std::string now_text() { return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))); }

Session::Session(const SessionArguments& arguments, const std::string& name, const Names& inputs,
                 const std::string& request)
    : arguments_(arguments),
      known_(arguments.known_failures.empty()
                 ? std::vector<KnownFailure>{}
                 : read_known_failures(JsonNode::load(arguments.known_failures))),
      cache_(arguments.cache, arguments.cache_mebibytes),
      options_(engine_options(arguments, cache_.path())),
      run_(new_run(arguments, request)),
      file_(open_results(arguments, name, inputs, run_)) {}

void Session::find_devices(const Names& ids) {
  for (const std::string& id : ids) {
    try {
      Device device = find_device(id, options_.worker);
      if (!arguments_.label.empty())
        device.key = ids.size() == 1 ? arguments_.label : arguments_.label + "/" + device.key;
      if (std::ranges::count(devices_, device.id, &Device::id) > 0) continue;
      run_.devices.push_back(record_of(device));
      devices_.push_back(std::move(device));
    } catch (const DeviceError& error) {
      const char* other = backend_of_device_id(id) == Backend::opencl ? "neon" : "opencl";
      run_.problems.push_back(fmt::format(
          "the device {} is missing: {}{}", id, error.what(),
          ids.size() > 1 ? fmt::format(". To do without it, name only the other: --device {}", other) : ""));
    }
  }
}

std::string Session::conditions_on(const DeviceRecord& device) const {
  return hash_text(fmt::format("{} {} {} {} {}\n{}\n{}", arguments_.command, arguments_.seed,
                               arguments_.exhaustive, arguments_.sanitize, arguments_.cxx, device.key,
                               device.driver))
      .substr(0, 12);
}

void Session::resume(const SourceOf& source_of) {
  std::deque<Result> recovered = file_.recover();
  // Going on without a device would drop what was finished on it.
  if (!recovered.empty() && !run_.problems.empty()) throw DeviceError(run_.problems.front());
  Names conditions;
  for (const DeviceRecord& device : run_.devices) conditions.push_back(conditions_on(device));
  std::int64_t outdated = 0;
  for (Result& result : recovered) {
    // Another node of a cluster may number the same device differently.
    auto device = static_cast<std::size_t>(std::ranges::find(run_.devices, result.device, &DeviceRecord::id) -
                                           run_.devices.begin());
    if (device == conditions.size() || conditions[device] != result.conditions)
      device = std::ranges::find(conditions, result.conditions) - conditions.begin();
    const std::optional<std::string> source =
        device < conditions.size() ? source_of(device, result) : std::nullopt;
    if (!source) {
      throw InputError(fmt::format(
          "{}: cannot resume it: it holds {} on {}, which {}. Repeat the command as it was, or name another "
          "file with -o",
          path().string(), result.id, result.device,
          device < conditions.size() ? "this command would not run"
                                     : "came from another command, seed, option, device or driver"));
    }
    if (*source != result.source_hash) {
      ++outdated;
    } else {
      run_.results.push_back(on_device(std::move(result), run_.devices[device].id));
    }
  }
  if (recovered.empty()) return;
  print_line(fmt::format(
      "Resuming {} with {}{}", path().string(), counted(std::ssize(run_.results), "finished result"),
      outdated > 0 ? fmt::format("; {} more are of a source that has changed", outdated) : ""));
}

void Session::work(double amount, const Recorder::Reproduce& reproduce, const Work& on_device) {
  file_.begin(run_.results);
  Recorder recorder(run_, file_, known_, reproduce, amount);
  for (std::size_t device = 0; device < devices_.size() && !interrupted_; ++device) {
    try {
      recorder.begin(run_.devices[device], conditions_on(run_.devices[device]));
      Stages stages(devices_[device], options_, run_.devices[device], recorder);
      on_device(device, stages, recorder);
    } catch (const Interrupted&) {
      interrupted_ = true;
      run_.problems.emplace_back("the run was interrupted");
    } catch (const std::exception& error) {
      run_.problems.push_back(fmt::format("the work on {} stopped: {}", devices_[device].id, error.what()));
    }
  }
}

Exit Session::finish(const std::vector<Duty>& duties) {
  run_.file = path();
  run_.complete = run_.problems.empty();
  if (run_.complete) run_.problems = unmet_duties(run_, duties);
  run_.seconds = seconds_since(start_);
  file_.finish(run_);
  if (!arguments_.junit.empty()) write_file(arguments_.junit, junit_text(run_));
  print_summary(run_, known_);
  print_line(fmt::format("{}: {}", run_.complete ? "Results" : "Incomplete results", path().string()));
  for (const DeviceRecord& device : run_.devices) {
    if (const std::optional<std::string> warning = clock_warning(device)) print_warning(*warning);
  }
  const Exit exit = conclude(run_);
  return interrupted_ ? Exit::interrupted : exit;
}

Names Session::command_words(const std::string& command, const Names& files,
                             const std::string& device) const {
  Names words{fs::read_symlink("/proc/self/exe"), command};
  for (const std::string& file : files) words.push_back(fs::absolute(file).lexically_normal());
  words.insert(words.end(), {"--device", device, "--seed", std::to_string(arguments_.seed)});
  if (arguments_.timeout_seconds != SessionArguments{}.timeout_seconds)
    words.insert(words.end(), {"--timeout", fmt::format("{}", arguments_.timeout_seconds)});
  if (!arguments_.cxx.empty())
    words.insert(words.end(),
                 {"--cxx", Path(arguments_.cxx).has_parent_path() ? fs::absolute(arguments_.cxx).string()
                                                                  : arguments_.cxx});
  for (const auto& [option, value] :
       {std::pair("--remote", arguments_.remote), {"--via", arguments_.via}, {"--cpus", arguments_.cpus}}) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  }
  if (arguments_.exhaustive) words.emplace_back("--exhaustive");
  if (arguments_.sanitize) words.emplace_back("--sanitize");
  return words;
}

Exit conclude(const RunRecord& run) {
  for (std::size_t index = 0; index < std::min(run.problems.size(), kMostProblemsShown); ++index)
    print_warning(run.problems[index]);
  if (run.problems.size() > kMostProblemsShown)
    print_warning(
        fmt::format("and {} more, which the results file lists", run.problems.size() - kMostProblemsShown));
  return fails_the_run(run) ? Exit::failed : run.problems.empty() ? Exit::passed : Exit::unchecked;
}

}  // namespace fuselab
