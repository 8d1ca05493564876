#pragma once

#include "harness/device/device.h"
#include "harness/gate/progress.h"
#include "harness/model/graph_run.h"
#include "harness/model/model_coverage.h"
#include "harness/results/compare/comparison.h"
#include "harness/results/known_failures.h"
#include "harness/tune/search.h"

namespace fuselab {

// The one way into fuselab: a request goes in, and a record comes out. Each command throws InputError for a
// bad request or a bad file.

// Where workers run.
struct HostRequest {
  std::string remote;
  std::string via;
  // A serial number, which may be empty.
  std::optional<std::string> adb;
  std::string opencl_worker;
  std::string cpus;
  std::string cache;
  std::int64_t cache_mebibytes = 1024;
  double timeout_seconds = 30;
};

// Of every command that runs kernels.
struct SessionRequest : HostRequest {
  RunKind command = RunKind::check;
  // Configs, or a model.
  Names files;
  Names devices;
  std::string output;
  std::uint64_t seed = 1;
  // 0 for one on each processor.
  std::size_t jobs = 0;
  std::string cxx;
  std::string label;
  std::string dump;
  std::string junit;
  std::string known_failures;
  std::string table;
  bool exhaustive = false;
  bool sanitize = false;
  bool recheck = false;
  bool resume = false;
  bool dry_run = false;
};

// Of check, run and tune.
struct RunRequest : SessionRequest {
  std::string filter;
  std::string shard;
  bool show_macros = false;
  Strategy strategy = Strategy::bayesian;
  // 0 where they are not stated.
  double budget_seconds = 0;
  std::size_t max_evals = 0;
  // In a model: how many nodes have each case, by its id.
  std::map<std::string, double> occurrences;
  std::string replay;
  std::string baseline;
  std::string threshold;
  std::string acknowledged;
};

struct GraphRequest : SessionRequest {
  Names input_shapes;
  Names inputs;
  Names kernels;
  Names operators;
  Names fallbacks;
  std::string emit_config;
  std::string dot;
};

// Of the commands that only read results.
struct FileRequest {
  Names inputs;
  std::string output;
  std::string format;
  std::string filter;
  std::string threshold;
  std::string acknowledged;
  bool all = false;
  std::string within;
  std::optional<std::string> prefix;
  std::optional<std::int64_t> test_values;
};

struct RunOutcome {
  Exit exit = Exit::passed;
  RunRecord run{};
  std::vector<KnownFailure> known_failures{};
  // False if the run's file still holds an earlier run, which this one did not get far enough to replace.
  bool is_saved = true;
  // Then what this run has finished is here, unless it is nothing.
  Path journal{};
  // With a baseline. The comparison points into both runs' results.
  std::unique_ptr<Baseline> baseline{};
  std::optional<RunComparison> comparison{};
};

struct GraphOutcome {
  Graph model;
  std::optional<Fusion> fusion{};
  std::vector<NodeReport> nodes{};
  // Nothing for a dry run, and where only a config was emitted.
  std::optional<RunOutcome> outcome{};
  // For the first kernel that failed: its node, its variant, and the command that shows it alone.
  std::optional<std::array<std::string, 3>> first_wrong{};
  std::string device{};
  ModelCoverage coverage{};
  // Where nothing ran: what a run or the config would leave unchecked.
  Names gaps{};
  // After `tune`: the model's cost with the winners, and with the default variants.
  std::optional<std::array<double, 2>> tuned_costs{};
};

RunOutcome run_configs(const RunRequest& request, Progress& progress);
// For a dry run: notes the id of each variant, and with `show_macros` its source and macros, parted by tabs.
Exit list_variants(const RunRequest& request, Progress& progress);
RunOutcome replay_search(const RunRequest& request);
GraphOutcome run_graph(const GraphRequest& request, Progress& progress);
// Whether the request names a model in place of configs.
bool names_a_model(const RunRequest& request);
// `model` has the options that say how to read it. The cases and a table are written beside the results.
GraphOutcome tune_model(const RunRequest& request, GraphRequest model, Progress& progress);
// For each back end that has any, with the default first.
std::vector<std::vector<Device>> list_devices(const HostRequest& request, Progress& progress);

void make_table(const FileRequest& request, Progress& progress);
// Writes the comparison to the output, and notes it: for a terminal, or in the format if there is no output.
Exit compare_files(const FileRequest& request, Progress& progress);
void make_report(const FileRequest& request, Progress& progress);
void export_results(const FileRequest& request, Progress& progress);
RunOutcome merge_files(const FileRequest& request);

struct StarterRequest {
  // An operator's name or file; or else the name of an operator to write.
  std::string op;
  std::string new_op;
  std::string backend;
  std::string folder;
};

void write_starter(const StarterRequest& request, Progress& progress);

}  // namespace fuselab
