#include "harness/run/session.h"

#include "harness/device/adb.h"
#include "harness/device/discovery.h"
#include "harness/device/processor_list.h"
#include "harness/device/remote_host.h"
#include "harness/results/file_kinds.h"
#include "harness/results/junit.h"
#include "harness/run/checkout.h"
#include "harness/run/default_devices.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

// sshd starts to refuse at ten connections that are opening at once.
constexpr std::size_t kMostConnections = 8;

// Tried before the run, so that hours of work do not end in a file that cannot be written.
void require_writable(const SessionRequest& request, Names inputs) {
  inputs.insert(inputs.end(), request.files.begin(), request.files.end());
  require_replaceable(request.output, FileKind::results, inputs);
  inputs.push_back(request.output);
  require_replaceable(request.junit, FileKind::junit, inputs);
  if (!request.junit.empty() && !is_stream(request.junit))
    write_file(request.junit, junit_text({.problems = {"the run did not finish"}}));
  std::error_code error;
  if (!request.dump.empty()) std::filesystem::create_directories(request.dump, error);
  if (error) throw file_error(request.dump, "make this folder for --dump", error.value());
}

std::shared_ptr<Host> host_of(const HostRequest& request, const Path& cache) {
  const auto at = [&](FarEnd far) {
    return remote_host(std::move(far), request.cache_mebibytes, request.opencl_worker);
  };
  if (request.adb) return at(adb_far_end(*request.adb));
  if (!request.remote.empty()) return at(ssh_far_end(request.remote));
  if (!request.via.empty()) return at(launcher_far_end(request.via));
  if (!request.opencl_worker.empty()) throw InputError("--opencl-worker needs --adb, --remote or --via");
  return local_host(cache);
}

WorkerSettings worker_settings(const HostRequest& request, const Path& cache) {
  return {host_of(request, cache), request.timeout_seconds, read_processor_list(request.cpus)};
}

RunnerOptions runner_options(const SessionRequest& request, const Path& cache) {
  const std::size_t processors =
      request.remote.empty() ? usable_processors() : std::min(usable_processors(), kMostConnections);
  return {.worker = worker_settings(request, cache),
          .cache = cache,
          .seed = request.seed,
          .jobs = request.jobs > 0 ? request.jobs : processors,
          .cxx = request.cxx,
          .timed = request.command != RunKind::check,
          .exhaustive = request.exhaustive,
          .sanitize = request.sanitize,
          // A graph dumps its outputs itself.
          .dump = request.command == RunKind::graph ? "" : request.dump,
          // Dumps are written during the checks.
          .reuses_verdicts = !request.recheck && (request.dump.empty() || request.command == RunKind::graph)};
}

}  // namespace

std::string fingerprint(const SessionRequest& request, const std::string& subject) {
  return hash_text(fmt::format("{} {} {} {} {}\n{}", name_of(request.command), request.seed,
                               request.exhaustive, request.sanitize, request.cxx, subject))
      .substr(0, 12);
}

RunRecord new_run(const SessionRequest& request) {
  RunRecord run{.command = request.command, .started = Timestamp::now(), .seed = request.seed};
  note_checkout(run);
  for (const Path file : request.files)
    run.configs.push_back(file.is_absolute() ? file.lexically_proximate(std::filesystem::current_path())
                                             : file);
  return run;
}

std::vector<std::vector<Device>> list_devices(const HostRequest& request, Progress& progress) {
  const CacheFolder cache(request.cache, request.cache_mebibytes);
  // A server that adb starts here is the user's, and must outlive the run.
  const WorkerSettings settings = worker_settings(request, cache.path());
  const OrphanReaper reaper;
  std::vector<std::vector<Device>> lists;
  for (const Backend backend : {Backend::opencl, Backend::neon}) {
    try {
      lists.push_back(find_devices(backend, settings));
    } catch (const DeviceError& error) {
      progress.warn(fmt::format("no {} device: {}", name_of(backend), error.what()));
    }
  }
  return lists;
}

Session::Session(const SessionRequest& request, const Names& device_ids, Names inputs, Progress& progress,
                 const std::set<const Manifest*>& kernels)
    : request_(request),
      progress_(progress),
      known_(request.known_failures.empty() ? std::vector<KnownFailure>{}
                                            : read_known_failures(JsonNode::load(request.known_failures))),
      cache_(request.cache, request.cache_mebibytes),
      options_(runner_options(request, cache_.path())),
      run_(new_run(request)) {
  if (!request.dry_run) require_writable(request, std::move(inputs));
  catch_interrupts();
  const bool may_add = request.devices.empty() && request.command != RunKind::graph;
  find_devices(with_cpus_for(kernels, device_ids, may_add, options_.worker));
}

void Session::find_devices(const Names& ids) {
  for (const std::string& id : ids) {
    try {
      Device device = find_device(id, options_.worker);
      if (!request_.label.empty())
        device.key = ids.size() == 1 ? request_.label : request_.label + "/" + device.key;
      if (std::ranges::count(devices_, device.id, &Device::id) > 0) continue;
      const std::string compiler = toolchain_for(device, request_.cxx)->version();
      run_.devices.emplace_back(record_of(device)).compiler = compiler;
      hashes_[device.id] = {fingerprint(request_, device.key + "\n" + device.info.driver),
                            fingerprint(request_, compiler + "\n" + request_.cpus)};
      devices_.push_back(std::move(device));
    } catch (const DeviceError& error) {
      Names others = ids;
      std::erase(others, id);
      run_.problems.push_back(fmt::format(
          "the device {} is missing: {}{}", id, error.what(),
          others.empty()
              ? ""
              : ". To do without it, name only the other: --device " + join(others, " --device ")));
    }
  }
}

// Another node of a cluster may number the same device differently.
std::optional<std::string> Session::device_of(const Result& stored) const {
  std::optional<std::string> found;
  for (const Device& device : devices_) {
    if (hashes_.at(device.id).conditions == stored.conditions && (!found || device.id == stored.device))
      found = device.id;
  }
  return found;
}

bool Session::is_own(const Result& stored) const {
  const std::optional<std::string> device = device_of(stored);
  return device && (!source_of_ || source_of_(*device, stored));
}

void Session::open(const std::string& name, SourceOf source_of) {
  source_of_ = std::move(source_of);
  run_.file = request_.output;
  if (run_.file.empty() && request_.resume)
    run_.file = last_results_path(name, std::bind_front(&Session::is_own, this)).value_or("");
  if (run_.file.empty()) {
    run_.file = new_results_path(name, run_.started);
    // The name is claimed by an empty file, which must not be what a killed run leaves.
    save_run(run_);
  }
  output_.emplace(run_.file);
  if (request_.resume) resume();
}

void Session::resume() {
  EarlierResults earlier = find_earlier_results(run_.file, std::bind_front(&Session::is_own, this));
  // Going on without a device would drop what was finished on it.
  if (!run_.problems.empty() && earlier.foreign) throw DeviceError(run_.problems.front());
  if (earlier.results.empty() && earlier.foreign) {
    throw InputError(fmt::format(
        "{}: cannot resume it: it holds {} on {}, which {}. Repeat the command as it was, or name another "
        "file with -o",
        run_.file.string(), earlier.foreign->id, earlier.foreign->device,
        device_of(*earlier.foreign) ? "this command would not run"
                                    : "came from another command, seed, option, device or driver"));
  }
  const std::size_t found = earlier.results.size();
  // Each is dropped as it is taken, so that a long run is not held twice.
  for (; !earlier.results.empty(); earlier.results.pop_front()) {
    Result& result = earlier.results.front();
    result.device = device_of(result).value();
    const bool has_more_time =
        result.status == Status::timeout && result.fault->timeout_seconds < request_.timeout_seconds;
    const bool has_other_setup = !result.setup.empty() && result.setup != hashes_.at(result.device).setup;
    if (has_more_time || has_other_setup || source_of_(result.device, result) != result.variant.source_hash)
      continue;
    mark_known(run_.results.emplace_back(std::move(result)));
  }
  output_->resume(run_.results, earlier.sources);
  if (found == 0) return;
  const std::size_t outdated = found - run_.results.size();
  progress_.note(fmt::format(
      "Resuming {} with {}{}", run_.file.string(), counted(std::ssize(run_.results), "finished result"),
      outdated > 0
          ? fmt::format(
                "; {} more are of a source, compiler or --cpus that has changed, or had a shorter timeout",
                outdated)
          : ""));
}

void Session::mark_known(Result& result) const {
  const auto known = std::ranges::find_if(
      known_, [&](const KnownFailure& entry) { return entry.covers(result, run_.device_of(result)); });
  result.known_failure = known != known_.end() ? std::optional(known->reason) : std::nullopt;
}

void Session::work(const std::function<Names(const Result&)>& reproduce, const Work& on_device) {
  const Path root = checkout_root();
  ResultStore store(run_, [&](Result& result) {
    result.conditions = hashes_.at(result.device).conditions;
    result.setup = hashes_.at(result.device).setup;
    if (result.status == Status::timeout) result.fault->timeout_seconds = request_.timeout_seconds;
    if (is_failure(result.status)) {
      const Names words = reproduce(result);
      result.fault->reproduce = shell_command(words);
      result.fault->reproduce_in_checkout = command_in_checkout(words, root);
    }
    mark_known(result);
    output_->append(result);
  });
  for (std::size_t device = 0; device < devices_.size() && !stopped_; ++device) {
    try {
      progress_.begin(run_.devices[device]);
      DeviceRunner runner(devices_[device], options_, run_.devices[device], store, progress_);
      on_device(device, runner, store);
    } catch (const Interrupted&) {
      stopped_ = Exit::interrupted;
      run_.problems.emplace_back("the run was interrupted");
    } catch (const FormulaError& error) {
      stopped_ = Exit::bad_input;
      run_.problems.emplace_back(error.what());
    } catch (const std::exception& error) {
      run_.problems.push_back(fmt::format("the work on {} stopped: {}", devices_[device].id, error.what()));
    }
  }
}

RunOutcome Session::finish(const std::vector<CoverageRequirement>& requirements) {
  run_.complete = run_.problems.empty();
  if (run_.complete) run_.problems = coverage_gaps(run_, requirements);
  run_.seconds = rounded(seconds_since(start_));
  const bool is_saved = output_->finish(run_, std::bind_front(&Session::is_own, this));
  const Path journal = is_saved || run_.results.empty() ? Path() : output_->journal();
  if (!request_.junit.empty()) write_file(request_.junit, junit_text(run_));
  return {stopped_.value_or(exit_of(run_)), std::move(run_), known_, is_saved, journal};
}

Names Session::command_words(RunKind command, const Names& files, const std::string& device) const {
  Names words{std::filesystem::read_symlink("/proc/self/exe"), name_of(command)};
  std::ranges::transform(files, std::back_inserter(words), absolute_text);
  words.insert(words.end(), {"--device", device, "--seed", std::to_string(request_.seed)});
  if (request_.timeout_seconds != HostRequest{}.timeout_seconds)
    words.insert(words.end(), {"--timeout", fmt::format("{}", request_.timeout_seconds)});
  const std::string cxx = Path(request_.cxx).has_parent_path() ? absolute_text(request_.cxx) : request_.cxx;
  for (const auto& [option, value] :
       {std::pair("--cxx", cxx),
        {"--remote", request_.remote},
        {"--via", request_.via},
        {"--opencl-worker", request_.opencl_worker.empty() ? "" : absolute_text(request_.opencl_worker)},
        {"--cpus", request_.cpus}}) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  }
  if (request_.adb) words.emplace_back("--adb");
  if (request_.adb && !request_.adb->empty()) words.push_back(*request_.adb);
  if (request_.exhaustive) words.emplace_back("--exhaustive");
  if (request_.sanitize) words.emplace_back("--sanitize");
  return words;
}

}  // namespace fuselab
