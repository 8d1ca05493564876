#include <fmt/format.h>

#include "harness/cli/baseline.h"
#include "harness/cli/dry_run.h"
#include "harness/cli/duties.h"
#include "harness/cli/session.h"
#include "harness/cli/table_plan.h"
#include "harness/cli/tune_options.h"
#include "harness/device/discovery.h"
#include "harness/results/shard.h"

namespace fuselab {
namespace {

std::string exact_pattern(const std::string& id) {
  std::string pattern = "^";
  for (const char character : id)
    pattern.append(std::string_view("\\^$.|?*+()[]{}").find(character) != std::string_view::npos ? "\\" : "")
        .push_back(character);
  return pattern + "$";
}

// check, run or tune.
class Job {
 public:
  explicit Job(const RunArguments& arguments)
      : arguments_(arguments), tuning_(tune_options(arguments)), shard_(read_shard(arguments.shard)) {
    if (!arguments.table.empty()) table_ = read_table(JsonNode::load(arguments.table, kAnySize));
    if (!arguments.baseline.empty()) baseline_.emplace(arguments.baseline, arguments.threshold);
    ConfigReader reader;
    for (const std::string& file : arguments.files) configs_.push_back(reader.read(JsonNode::load(file)));
    if (configs_.empty()) configs_.push_back(reader.read(config_of_table(table_, arguments.table)));
    plan_ = make_plan(configs_);
    if (!follows_table()) apply_filter(plan_, arguments.filter);
    device_ids_ = arguments.devices;
    for (const Backend backend : {Backend::opencl, Backend::neon}) {
      const bool is_wanted =
          !arguments.files.empty() || std::ranges::count(table_, name_of(backend), &TableEntry::backend) > 0;
      if (arguments.devices.empty() && is_wanted && count_variants(plan_, backend) > 0)
        device_ids_.emplace_back(name_of(backend));
    }
  }

  Exit run() {
    std::set<Backend> backends;
    for (const std::string& id : device_ids_) backends.insert(backend_of_device_id(id));
    if (arguments_.dry_run) {
      if (shard_) keep_shard(plan_, shard_->index, shard_->count);
      return print_plan(plan_, backends, arguments_.show_macros);
    }

    Session session(arguments_, configs_.front().name, input_files(), request());
    session.find_devices(device_ids_);
    if (follows_table()) choose_from_table(session.devices());
    std::vector<Duty> duties =
        duties_of(configs_, plan_, session.run().devices, !arguments_.filter.empty() || follows_table(),
                  !arguments_.devices.empty());
    if (shard_) take_shard(session.run(), std::exchange(duties, {}));
    index_results(session.devices());
    if (arguments_.resume) {
      session.resume([&](std::size_t device, const Result& result) {
        const auto found = slots_[device].find(result.id);
        return found == slots_[device].end() ? std::nullopt : std::optional(found->second.kernel->hash);
      });
    }
    if (baseline_) narrow_baseline(backends);
    work(session);
    sort_results(session.run());
    const Exit exit = session.finish(duties);
    if (shard_)
      print_line(fmt::format("This is shard {} of {}; `fuselab merge` judges whether everything was checked",
                             shard_->index, shard_->count));
    // An incomplete run would be blamed for all that it did not get to.
    return baseline_ && session.run().complete && baseline_->report(session.run()) ? Exit::failed : exit;
  }

 private:
  struct Slot {
    std::size_t position = 0;
    const Manifest* kernel = nullptr;
  };

  bool is_tuning() const { return arguments_.command == "tune"; }
  // To `tune`, a table only says where to start.
  bool follows_table() const { return !arguments_.table.empty() && !is_tuning(); }
  const Plan& plan_for(std::size_t device) const { return follows_table() ? table_plans_[device] : plan_; }

  void choose_from_table(const std::vector<Device>& devices) {
    for (const Device& device : devices)
      apply_filter(table_plans_.emplace_back(plan_of_table(plan_, table_, device)), arguments_.filter);
    for (std::size_t index = 0; index < plan_.size() && !devices.empty(); ++index) {
      plan_[index].variants.clear();
      for (const Plan& plan : table_plans_)
        std::ranges::copy(plan[index].variants, std::back_inserter(plan_[index].variants));
      plan_[index].filtered_out =
          std::ranges::all_of(table_plans_, [&](const Plan& plan) { return plan[index].filtered_out; });
    }
  }

  // Whether every duty was met can be told only from all shards together.
  void take_shard(RunRecord& run, std::vector<Duty> duties) {
    std::string work =
        fmt::format("{} {} {} {} {} {}", arguments_.command, arguments_.seed, arguments_.exhaustive,
                    arguments_.sanitize, static_cast<int>(tuning_.strategy), tuning_.max_evals);
    for (const PlannedCase& planned : plan_) {
      work += "\n" + planned.id;
      for (const Variant& variant : planned.variants)
        work += fmt::format(" {} {}", variant_id(variant), variant.kernel->hash);
    }
    keep_shard(plan_, shard_->index, shard_->count);
    std::set<std::string> others;
    for (std::size_t index = 0; index < plan_.size(); ++index) {
      if (!plan_[index].filtered_out) continue;
      others.insert(plan_[index].id);
      for (Plan& plan : table_plans_) plan[index] = plan_[index];
    }
    std::erase_if(duties, [&](const Duty& duty) {
      return duty.kind == Duty::Kind::of_case && others.contains(duty.key);
    });
    shard_->work = hash_text(work);
    shard_->duties = std::move(duties);
    run.details["shard"] = shard_json(*shard_);
  }

  void narrow_baseline(const std::set<Backend>& backends) {
    std::set<std::string> left_out;
    for (const PlannedCase& planned : plan_) {
      if (planned.filtered_out) left_out.insert(planned.id);
    }
    const IdFilter selects = id_filter(arguments_.filter);
    baseline_->keep_only([&](const DeviceRecord& device, const Result& result) {
      const bool is_named = arguments_.devices.empty() || std::ranges::any_of(backends, [&](Backend backend) {
                              return name_of(backend) == device.backend;
                            });
      return is_named && selects(result.id) && !left_out.contains(result.case_id);
    });
  }

  void index_results(const std::vector<Device>& devices) {
    std::size_t position = 0;
    for (std::size_t device = 0; device < devices.size(); ++device) {
      auto& slots = slots_.emplace_back();
      for (const PlannedCase& planned : plan_for(device)) {
        for (const Variant& variant : planned.variants) {
          if (variant.kernel->backend == devices[device].backend)
            slots[planned.id + "/" + variant_id(variant)] = {position++, variant.kernel};
        }
      }
    }
  }

  void work(Session& session) {
    std::vector<std::size_t> amounts;
    for (const Device& device : session.devices()) {
      const Plan& plan = plan_for(amounts.size());
      amounts.push_back(is_tuning() ? count_cases(plan, device.backend)
                                    : count_variants(plan, device.backend));
    }
    const auto from = [&](std::size_t device) {
      return std::accumulate(amounts.begin() + static_cast<std::ptrdiff_t>(device), amounts.end(),
                             std::size_t{0});
    };
    const auto reproduce = [&](const Json& result, const Case* c) {
      return reproduce_command(session, result, *c);
    };
    session.work(static_cast<double>(from(0)), reproduce,
                 [&](std::size_t device, Stages& stages, Recorder& recorder) {
                   if (is_tuning())
                     return tune_on_device(plan_, stages, tuning_, TableLookup(table_, stages.record()),
                                           from(device + 1));
                   const auto measure = [&] { run_on_device(plan_for(device), stages); };
                   measure();
                   if (baseline_)
                     baseline_->measure_suspects(session.run(), stages.record(), recorder, measure);
                 });
    if (tuning_.end) session.run().details["budget"] = arguments_.budget_seconds;
  }

  // Works from any folder, and repeats everything that decides a verdict.
  std::string reproduce_command(const Session& session, const Json& result, const Case& c) const {
    const bool needs_timing =
        result["fault"]["message"].get<std::string>().starts_with("while it was timed") ||
        (arguments_.command != "check" && multiply_adds(c) > 1e7);
    Names words = session.command_words(needs_timing ? "run" : "check", arguments_.files, result["device"]);
    words.insert(words.end(), {"--filter", exact_pattern(result["id"])});
    if (follows_table() || arguments_.files.empty())
      words.insert(words.end(), {"--table", std::filesystem::absolute(arguments_.table)});
    if (follows_table() && !arguments_.label.empty())
      words.insert(words.end(), {"--label", arguments_.label});
    return shell_command(words);
  }

  // Lanes finish in any order; the file has that of the config.
  void sort_results(RunRecord& run) const {
    std::map<std::size_t, Result> sorted;
    for (Result& result : run.results) {
      const std::size_t position = slots_[&run.device_of(result) - run.devices.data()].at(result.id).position;
      sorted.emplace(position, std::move(result));
    }
    run.results.clear();
    for (auto& [position, result] : sorted) run.results.push_back(std::move(result));
  }

  Names input_files() const {
    Names files{arguments_.baseline};
    for (const Config& config : configs_) {
      for (const auto& kernel : config.kernels)
        files.insert(files.end(), {kernel->path, kernel->source.path});
    }
    for (const PlannedCase& planned : plan_) {
      for (const auto& [name, file] : planned.c.inputs) files.push_back(file.path);
    }
    return files;
  }

  std::string request() const {
    return fmt::format("{}\n{}\n{}\n{}\n{}\n{} {} {} {} {} {} {} {}", arguments_.command,
                       join(arguments_.files, "\n"), join(device_ids_, " "), arguments_.filter,
                       arguments_.table, arguments_.seed, arguments_.exhaustive, arguments_.sanitize,
                       arguments_.label, arguments_.shard, arguments_.remote, arguments_.via,
                       arguments_.cpus);
  }

  const RunArguments& arguments_;
  TuneOptions tuning_;
  std::optional<Shard> shard_;
  Table table_;
  std::optional<Baseline> baseline_;
  std::vector<Config> configs_;
  Plan plan_;
  Names device_ids_;
  // For each device.
  std::vector<Plan> table_plans_;
  std::vector<std::unordered_map<std::string, Slot>> slots_;
};

}  // namespace

Exit run_command(const RunArguments& arguments) {
  if (arguments.files.empty() && arguments.table.empty())
    throw InputError("name a config: fuselab " + arguments.command + " CONFIG...");
  // The name of a shipped config stands for its file.
  RunArguments resolved = arguments;
  for (std::string& file : resolved.files) {
    const Path shipped = program_folder() / "configs" / (file + ".json");
    if (std::error_code ignored; is_identifier(file) && !std::filesystem::is_regular_file(file, ignored) &&
                                 std::filesystem::exists(shipped, ignored))
      file = std::filesystem::canonical(shipped);
  }
  return Job(resolved).run();
}

}  // namespace fuselab
