// The command tune, on a model.
#include <nlohmann/json.hpp>

#include "harness/model/graph_text.h"
#include "harness/results/file_kinds.h"
#include "harness/results/winners.h"
#include "harness/run/graph_files.h"
#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

// With the winners, and with the defaults. Nothing unless every case has a winner.
std::optional<std::array<double, 2>> model_costs(const RunRecord& run,
                                                 const std::map<std::string, double>& occurrences) {
  std::array<double, 2> costs{};
  const std::vector<const Result*> winners = winners_of(run);
  for (const Result* winner : winners) {
    const double cost = occurrences.at(winner->case_id) * static_cast<double>(winner->timing.value().median);
    // The gain was measured turn by turn beside the default.
    const bool is_faster = winner->tuning && winner->tuning->verdict == TuningVerdict::faster;
    costs = {costs[0] + cost, costs[1] + cost * (is_faster ? winner->tuning->gain : 1)};
  }
  return winners.size() == occurrences.size() ? std::optional(costs) : std::nullopt;
}

}  // namespace

bool names_a_model(const RunRequest& request) { return std::ranges::any_of(request.files, is_model_file); }

GraphOutcome tune_model(const RunRequest& request, GraphRequest model, Progress& progress) {
  if (request.files.size() > 1) throw InputError("a model is tuned alone, without configs or other models");
  const auto beside = [&](const Path& results, const char* ending) {
    const bool is_file = !results.empty() && !is_stream(results);
    return Path(is_file ? results : "results" / Path(request.files.front()).filename())
        .replace_extension(ending)
        .string();
  };
  model.files = request.files;
  model.devices = request.devices;
  model.table = request.table;
  model.dry_run = true;
  if (!request.dry_run) {
    model.emit_config = beside(request.output, ".cases.json");
    require_replaceable(beside(request.output, ".table.json"), FileKind::table);
  }
  GraphOutcome found = run_graph(model, progress);
  if (request.dry_run) return found;

  RunRequest of_cases = request;
  of_cases.files = {model.emit_config};
  of_cases.devices = {found.device};
  const Graph& fused = found.fusion.value().graph;
  for (const Node& node : fused.nodes) {
    if (node.c) ++of_cases.occurrences[case_id(*node.c)];
  }
  RunOutcome& outcome = found.outcome.emplace(run_configs(of_cases, progress));
  RunRecord& run = outcome.run;
  run.problems.insert(run.problems.end(), found.gaps.begin(), found.gaps.end());
  if (outcome.exit == Exit::passed) outcome.exit = exit_of(run);
  found.tuned_costs = model_costs(run, of_cases.occurrences);
  if (!outcome.is_saved || is_stream(run.file)) return found;
  run.graph = graph_json(found.model, *found.fusion, {}, false);
  run.graph["name"] = Path(request.files.front()).stem();
  save_run(run);
  if (winners_of(run).empty()) return found;
  FileRequest table;
  table.inputs = {run.file};
  table.output = beside(run.file, ".table.json");
  make_table(table, progress);
  return found;
}

}  // namespace fuselab
