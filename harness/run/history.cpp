#include "harness/run/history.h"

#include <mutex>

#include "harness/results/file_kinds.h"
#include "harness/results/winners.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

std::vector<Path> results_files(const Names& inputs, Progress& progress) {
  std::set<Path> files;
  for (const std::string& input : inputs) {
    std::error_code error;
    if (!std::filesystem::is_directory(input, error)) {
      files.insert(Path(input).lexically_normal());
      continue;
    }
    for (const auto& entry : std::filesystem::recursive_directory_iterator(input, error)) {
      const Path& file = entry.path();
      if (to_lower(file.extension().string()) != ".json" || file.filename().string().starts_with('.'))
        continue;
      // fuselab's other files are often kept beside the results.
      const std::optional<FileKind> kind = kind_of_file(file);
      if (kind == FileKind::results) files.insert(file.lexically_normal());
      if (!kind) progress.warn(file.string() + ": this is not a results file of fuselab, and is passed over");
    }
    if (error) throw file_error(input, "read it", error.value());
  }
  if (files.empty()) throw InputError(join(inputs, ", ") + ": there is no results file there");
  return {files.begin(), files.end()};
}

}  // namespace

void for_each_run(const Names& inputs, Progress& progress,
                  const std::function<void(RunRecord, std::size_t)>& visit) {
  const std::vector<Path> files = results_files(inputs, progress);
  std::mutex mutex;
  // The newest first, as far as names tell, so that what is kept seldom has to be replaced.
  in_parallel(files.size(), usable_processors(), [&](std::size_t turn, std::size_t /*lane*/) {
    const std::size_t position = files.size() - 1 - turn;
    RunRecord run = load_run(files[position]);
    const std::scoped_lock lock(mutex);
    visit(std::move(run), position);
  });
}

Baseline load_baseline(const Path& path, const RunRecord& after, const std::set<std::string>& keys,
                       Progress& progress) {
  const RunKind command = after.command;
  Baseline baseline;
  RunRecord& last_good = baseline;
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
    last_good = load_run(path);
    baseline.remember(last_good, {});
    return baseline;
  }
  last_good = {.file = path, .command = command, .complete = true};
  struct Latest {
    // In a run of the same configs.
    std::optional<Moment> seen;
    bool is_asked_for = false;
    // A good time outranks any later failure.
    std::pair<bool, Moment> rank;
    Result result;
  };
  std::map<std::pair<std::string, std::string>, Latest> results;
  std::map<std::string, std::pair<Moment, DeviceRecord>> devices;
  Moment last_complete;
  for_each_run({path}, progress, [&](RunRecord run, std::size_t position) {
    // The folder may hold the new run too, or a copy of it, which would agree with itself.
    std::error_code ignored;
    const bool is_copy = run.started == after.started && run.seconds == after.seconds && run.seconds > 0;
    if (run.command != command || is_copy || std::filesystem::equivalent(run.file, after.file, ignored))
      return;
    const Moment moment{run.started, position};
    baseline.remember(run, moment);
    const bool is_alike = run.configs == after.configs;
    if (is_alike && run.complete && run.problems.empty()) last_complete = std::max(last_complete, moment);
    for (Result& result : run.results) {
      if (result.status == Status::skipped) continue;
      const DeviceRecord& device = run.device_of(result);
      if (moment > devices[device.key].first) devices[device.key] = {moment, device};
      Latest& latest = results[{device.key, baseline.timing_key(result)}];
      if (is_alike) latest.seen = std::max(latest.seen, std::optional(moment));
      latest.is_asked_for |= keys.contains(result.key()) &&
                             std::ranges::count(after.devices, device.key, &DeviceRecord::key) > 0;
      const std::pair rank(may_win(run, result), moment);
      if (rank < latest.rank) continue;
      latest.rank = rank;
      latest.result = std::move(result);
    }
  });
  for (auto& [key, latest] : results) {
    // What the last complete run did without has been removed on purpose, and has not vanished now.
    if (!latest.is_asked_for && latest.seen < last_complete) continue;
    if (baseline.devices.empty() || baseline.devices.back().key != key.first)
      baseline.devices.emplace_back(devices.at(key.first).second).id = key.first;
    baseline.results.emplace_back(std::move(latest.result)).device = key.first;
  }
  return baseline;
}

}  // namespace fuselab
