#pragma once

#include <map>

#include "harness/support/text.h"

namespace fuselab {

enum class Exit : std::uint8_t { passed = 0, failed = 1, bad_input = 2, unchecked = 3, interrupted = 130 };

// Where workers run.
struct HostArguments {
  std::string remote;
  std::string via;
  std::string cpus;
  std::string cache;
  std::int64_t cache_mebibytes = 1024;
  double timeout_seconds = 30;
};

// Of every command that runs kernels.
struct SessionArguments : HostArguments {
  std::string command;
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
  bool resume = false;
};

// Of check, run and tune.
struct RunArguments : SessionArguments {
  std::string filter;
  std::string shard;
  bool dry_run = false;
  bool show_macros = false;
  std::string strategy = "bayesian";
  // 0 where they are not stated.
  double budget_seconds = 0;
  std::size_t max_evals = 0;
  std::string replay;
  std::string baseline;
  std::string threshold;
};

struct GraphArguments : SessionArguments {
  Names input_shapes;
  Names inputs;
  Names kernels;
  Names fallbacks;
  std::string emit_config;
  std::string dot;
  bool dry_run = false;
};

// Of the commands that only read results.
struct FileArguments {
  Names inputs;
  std::string output;
  std::string format;
  std::string filter;
  std::string threshold;
  bool all = false;
};

// Each throws InputError for bad usage or a bad file.
Exit run_command(const RunArguments& arguments);
Exit graph_command(const GraphArguments& arguments);
Exit replay_command(const RunArguments& arguments);
Exit devices_command(const HostArguments& arguments);
Exit list_command();
Exit table_command(const FileArguments& arguments);
Exit compare_command(const FileArguments& arguments);
Exit report_command(const FileArguments& arguments);
Exit export_command(const FileArguments& arguments);
Exit merge_command(const FileArguments& arguments);
Exit init_command(const std::string& op, const std::string& backend, const std::string& folder);

// Refuses an output that would replace one of the command's own inputs.
void require_other_file(const std::string& output, const Names& inputs);
// What --format names; or else what the output's ending stands for; or else the first.
std::string chosen_format(const FileArguments& arguments, const Names& formats,
                          const std::map<std::string, std::string>& by_ending);

}  // namespace fuselab
