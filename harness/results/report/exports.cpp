#include "harness/results/report/exports.h"

#include <fmt/format.h>

#include <set>

#include "harness/results/junit.h"
#include "harness/results/winners.h"
#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

using Results = std::vector<const Result*>;

// Two searches need not try the same variants, so trackers follow each case's winner.
Results tracked(const RunRecord& run) {
  if (run.command == RunKind::tune) return winners_of(run);
  Results results;
  for (const Result& result : run.results) {
    if (result.timing) results.push_back(&result);
  }
  return results;
}

Results all_of(const RunRecord& run) {
  Results results;
  for (const Result& result : run.results) results.push_back(&result);
  return results;
}

// For formats whose numbers can only be times.
Results without_counts(const RunRecord& run, Results results, Names& warnings) {
  const auto counted = std::erase_if(results, [&](const Result* result) {
    return result->timing ? result->timing->counted() : run.device_of(*result).emulated;
  });
  if (std::ranges::none_of(results, [](const Result* result) { return result->timing.has_value(); })) {
    throw InputError(fmt::format("{}: this format holds times, and the file has {}", run.file.string(),
                                 counted > 0
                                     ? "only instruction counts; csv, github-benchmark and t4 can hold those"
                                     : "none; `fuselab run` measures them"));
  }
  if (counted > 0)
    warnings.push_back(fmt::format(
        "{} results from emulation are left out: this format has no unit for instruction counts", counted));
  return results;
}

std::string tracked_name(const RunRecord& run, const Result& result) {
  const std::string& id = run.command == RunKind::tune ? result.case_id : result.id;
  return run.devices.size() > 1 ? run.device_of(result).key + "/" + id : id;
}

Json milliseconds(const Samples& samples) {
  Json list = Json::array();
  for (const std::int64_t sample : samples) list.push_back(static_cast<double>(sample) / 1e6);
  return list;
}

// Each result's parameters, all with the same names. Whatever else tells results apart is one more.
std::vector<Json> configurations(const RunRecord& run, const Results& results, Names& warnings) {
  std::vector<Json> all(results.size(), Json::object());
  const auto add_if_it_varies = [&](const char* name,
                                    const std::function<std::string(const Result&)>& value_of) {
    const bool varies = std::ranges::any_of(
        results, [&](const Result* one) { return value_of(*one) != value_of(*results.front()); });
    for (std::size_t index = 0; index < results.size() && varies; ++index)
      all[index][name] = value_of(*results[index]);
    return varies;
  };
  const bool has_devices =
      add_if_it_varies("fuselab_device", [&](const Result& result) { return run.device_of(result).key; });
  if (add_if_it_varies("fuselab_case", [](const Result& result) { return result.case_id; }) || has_devices)
    warnings.emplace_back(
        "the file has several cases or devices, which become parameters; --filter picks one case for a "
        "tuner");
  add_if_it_varies("fuselab_kernel", [](const Result& result) { return result.variant.kernel; });
  Json blank = Json::object();
  for (std::size_t index = 0; index < results.size(); ++index) {
    all[index].update(results[index]->variant.parameters);
    for (const auto& [name, value] : all[index].items()) blank[name] = "none";
  }
  if (blank.empty()) blank["fuselab_kernel"] = results.empty() ? "" : results.front()->variant.kernel;
  for (Json& own : all) {
    Json whole = blank;
    whole.update(own);
    own = std::move(whole);
  }
  return all;
}

std::string google_benchmark(const RunRecord& run, Names& warnings) {
  Json rows = Json::array();
  std::size_t family = 0;
  for (const Result* result : without_counts(run, tracked(run), warnings)) {
    const Samples& samples = result->timing.value().samples;
    const std::string name = tracked_name(run, *result);
    // compare.py's U test takes each row under one name for a repetition.
    for (std::size_t index = 0; index < samples.size(); ++index) {
      rows.push_back({{"name", name},
                      {"family_index", family},
                      {"per_family_instance_index", 0},
                      {"run_name", name},
                      {"run_type", "iteration"},
                      {"repetitions", samples.size()},
                      {"repetition_index", index},
                      {"threads", 1},
                      {"iterations", 1},
                      {"real_time", static_cast<double>(samples[index])},
                      {"cpu_time", static_cast<double>(samples[index])},
                      {"time_unit", "ns"}});
    }
    ++family;
  }
  return document_text(
      {{"context", {{"date", run.started.text()}, {"executable", "fuselab"}, {"commit", run.commit}}},
       {"benchmarks", rows}});
}

std::string github_benchmark(const RunRecord& run) {
  Json rows = Json::array();
  for (const Result* result : tracked(run)) {
    const Timing& timing = result->timing.value();
    const auto [low, high] = std::ranges::minmax(timing.samples);
    rows.push_back({{"name", tracked_name(run, *result)},
                    {"value", timing.median},
                    {"unit", name_of(timing.unit)},
                    {"range", fmt::format("{} to {}", low, high)},
                    {"extra", result->variant_id() + " on " + run.device_of(*result).key}});
  }
  if (rows.empty()) throw InputError(run.file.string() + ": nothing in it is timed; `fuselab run` does that");
  return json_text(rows, 1) + "\n";
}

std::string t4(const RunRecord& run, Names& warnings) {
  // In the order of Status.
  constexpr std::array<const char*, 6> kInvalidity{"correct", "correctness", "compile",
                                                   "runtime", "timeout",     "constraints"};
  const Results results = all_of(run);
  const std::vector<Json> parameters = configurations(run, results, warnings);
  Json rows = Json::array();
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::optional<Timing>& timing = results[index]->timing;
    const bool counted = timing && timing->counted();
    Json measurements = Json::array();
    if (timing)
      measurements.push_back({{"name", counted ? "instructions" : "time"},
                              {"value", static_cast<double>(timing->median) / (counted ? 1 : 1e6)},
                              {"unit", counted ? "instructions" : "ms"}});
    // Variants are built many at once, so none has a compilation time of its own.
    const Json times{{"compilation_time", 0},
                     {"compilation", 0},
                     {"runtimes", milliseconds(timing && !counted ? timing->samples : Samples{})}};
    rows.push_back({{"timestamp", run.started.text()},
                    {"configuration", parameters[index]},
                    {"times", times},
                    {"invalidity", kInvalidity.at(static_cast<std::size_t>(results[index]->status))},
                    {"correctness", results[index]->status == Status::pass ? 1 : 0},
                    {"measurements", measurements},
                    {"objectives", {counted ? "instructions" : "time"}}});
  }
  return document_text(
      {{"schema_version", "1.0.0"}, {"metadata", {{"timeunit", "milliseconds"}}}, {"results", rows}});
}

std::string kernel_tuner(const RunRecord& run, Names& warnings) {
  Results results = without_counts(run, all_of(run), warnings);
  std::erase_if(results,
                [](const Result* result) { return result->status == Status::pass && !result->timing; });
  const std::vector<Json> parameters = configurations(run, results, warnings);
  Json lists = Json::object();
  std::set<std::pair<std::string, std::string>> listed;
  Names entries;
  for (std::size_t index = 0; index < results.size(); ++index) {
    Json entry = parameters[index];
    Names values;
    for (const auto& [name, value] : entry.items()) {
      values.push_back(plain_text(value));
      if (listed.emplace(name, values.back()).second) lists[name].push_back(value);
    }
    const Result& result = *results[index];
    if (result.timing) {
      entry.update({{"time", static_cast<double>(result.timing->median) / 1e6},
                    {"times", milliseconds(result.timing->samples)}});
    } else {
      // Older versions read the first key, and newer ones the second.
      entry["time"] = result.status == Status::build_error ? "CompilationFailedConfig"
                      : result.status == Status::skipped   ? "InvalidConfig"
                                                           : "RuntimeFailedConfig";
      entry["__error__"] = Json(entry["time"]);
    }
    entry.update({{"compile_time", 0},
                  {"verification_time", 0},
                  {"benchmark_time", 0},
                  {"strategy_time", 0},
                  {"framework_time", 0},
                  {"timestamp", run.started.text()}});
    entries.push_back(json_text(join(values, ",")) + ": " + json_text(entry));
  }
  Names names;
  for (const auto& [name, list] : lists.items()) names.push_back(name);
  const Result& first = *results.front();
  const Json head{{"device_name", run.device_of(first).name},
                  {"kernel_name", first.variant.kernel},
                  {"problem_size", first.c.json().value("shape", Json(shape_in_id(first.case_id)))},
                  {"tune_params_keys", names},
                  {"tune_params", lists},
                  {"objective", "time"}};
  // Kernel Tuner takes a file that does not end just so for an interrupted one.
  std::string text = document_text(head);
  return text.replace(text.rfind("\n}"), std::string::npos,
                      ",\n  \"cache\": {\n" + join(entries, ",\n") + "}\n}");
}

std::string csv(const RunRecord& run) {
  std::string text =
      csv_line({"id", "device", "op", "dtype", "case", "kernel", "variant", "status", "fault", "message",
                "max_abs", "max_ulp", "bound_used", "median", "unit", "share_of_copy_rate", "winner"});
  const Results best = winners_of(run);
  const std::set<const Result*> winners(best.begin(), best.end());
  for (const Result& result : run.results) {
    const std::optional<Timing>& timing = result.timing;
    const auto number = [](double value) { return fmt::format("{}", value); };
    text += csv_line({result.id, run.device_of(result).key, result.c.op(), result.c.dtype(), result.case_id,
                      result.variant.kernel, result.variant_id(), name_of(result.status),
                      result.fault ? name_of(result.fault->kind) : "",
                      result.fault ? printable(result.fault->message) : "", number(result.error.max_abs),
                      number(result.error.max_ulp), number(result.error.bound_used),
                      timing ? std::to_string(timing->median) : "", timing ? name_of(timing->unit) : "",
                      timing ? number(timing->share) : "", winners.contains(&result) ? "true" : "false"});
  }
  return text;
}

}  // namespace

std::string export_text(const RunRecord& run, FileKind kind, Names& warnings) {
  if (kind == FileKind::google_benchmark) return google_benchmark(run, warnings);
  if (kind == FileKind::github_benchmark) return github_benchmark(run);
  if (kind == FileKind::t4) return t4(run, warnings);
  if (kind == FileKind::kernel_tuner) return kernel_tuner(run, warnings);
  return kind == FileKind::results_csv ? csv(run) : junit_text(run);
}

}  // namespace fuselab
