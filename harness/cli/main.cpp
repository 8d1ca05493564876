#include <CLI/CLI.hpp>
#include <random>

#include "harness/cli/console.h"
#include "harness/cli/listings.h"
#include "harness/cli/summary.h"

namespace fuselab {
namespace {

void add_host_options(CLI::App& command, HostRequest& request) {
  CLI::Option* remote =
      command.add_option("--remote", request.remote, "Run the kernels on this machine, through ssh")
          ->type_name("[USER@]HOST");
  CLI::Option* via =
      command.add_option("--via", request.via, "Run the kernels through this launcher, such as srun")
          ->excludes(remote)
          ->type_name("COMMAND");
  command
      .add_option_function<std::string>(
          "--adb", [&request](const std::string& serial) { request.adb = serial; },
          "Run the kernels on an Android device")
      ->expected(0, 1)
      ->excludes(remote, via)
      ->type_name("[SERIAL]");
  command
      .add_option("--opencl-worker", request.opencl_worker,
                  "A worker that was built for that device's C library")
      ->type_name("FILE");
  command.add_option("--cpus", request.cpus, "The processors that kernels run on, such as 4-7")
      ->type_name("LIST");
  command.add_option("--timeout", request.timeout_seconds, "For one build or launch")
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->capture_default_str()
      ->type_name("SECONDS");
  command.add_option("--cache-dir", request.cache, "For programs and verdicts; ~/.cache/fuselab by default")
      ->type_name("DIR");
  command.add_option("--cache-limit", request.cache_mebibytes, "The size that the cache is cut back to")
      ->envname("FUSELAB_CACHE_LIMIT")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->capture_default_str()
      ->type_name("MIB");
}

std::string drawn_seed(const CLI::App& command) {
  for (const char* name : {"--resume", "--shard"}) {
    if (const CLI::Option* option = command.get_option_no_throw(name); option != nullptr && !option->empty())
      throw CLI::ValidationError(
          fmt::format("{} needs the same number in each run, so it cannot be random", name));
  }
  std::string seed = std::to_string(std::random_device()());
  print_line("Seed: " + seed);
  return seed;
}

void add_session_options(CLI::App& command, SessionRequest& request) {
  command
      .add_option("--device", request.devices, "opencl, opencl:N, opencl:NAME, neon or neon:CPU; repeatable")
      ->allow_extra_args(false)
      ->type_name("ID");
  command.add_option("-o,--output", request.output, "The results file; a new one in results/ by default")
      ->type_name("FILE");
  command.add_option("--seed", request.seed, "Of the generated inputs; `random` draws one, and prints it")
      ->transform(
          [&command](const std::string& seed) { return seed == "random" ? drawn_seed(command) : seed; })
      ->check(CLI::Range(0.0, 0x1p53).description(""))
      ->capture_default_str()
      ->type_name("N");
  command.add_flag("--recheck", request.recheck, "Reuse no verdict of an earlier run");
  command.add_option("--jobs", request.jobs, "Parallel builds and checks; one for each processor by default")
      ->check(CLI::Range(1, 128).description(""))
      ->type_name("N");
  command.add_option("--cxx", request.cxx, "The compiler for NEON kernels")->type_name("COMPILER");
  command.add_option("--label", request.label, "The device's key in results and tables")->type_name("TEXT");
  command.add_option("--junit", request.junit, "Also write JUnit XML")->type_name("FILE");
  command.add_option("--known-failures", request.known_failures, "Failures that do not fail the run")
      ->type_name("FILE");
  add_host_options(command, request);
}

void add_run_options(CLI::App& command, RunRequest& request) {
  add_session_options(command, request);
  command.add_option("configs", request.files, "Config files")->type_name("CONFIG");
  command.add_option("--filter", request.filter, "Only variants whose id matches")->type_name("REGEX");
  command.add_option("--dump", request.dump, "Write each result's tensors as .npy files")->type_name("DIR");
  command.add_option("--table", request.table, "Only a tuning table's choices; for tune, where to start")
      ->type_name("FILE");
  command.add_option("--shard", request.shard, "Only part I of N of the cases; merge joins the parts")
      ->type_name("I/N");
  command.add_flag("--exhaustive", request.exhaustive,
                   "Also every f16 and 8-bit input, a sweep of f32, and a tensor over 2 GiB");
  command.add_flag("--sanitize", request.sanitize, "Also run OpenCL kernels under Oclgrind");
  command.add_flag("--resume", request.resume, "Go on from where the same command was stopped");
  CLI::Option* dry_run = command.add_flag("--dry-run", request.dry_run, "List the variants, and run nothing");
  command.add_flag("--macros", request.show_macros, "Also list each variant's source and macros")
      ->needs(dry_run);
}

void add_tune_options(CLI::App& command, RunRequest& request) {
  const auto set_strategy = [&](const std::string& name) {
    request.strategy = static_cast<Strategy>(
        position_among({"bayesian", "exhaustive", "random"}, name, "--strategy", "strategy"));
  };
  command
      .add_option_function<std::string>("--strategy", set_strategy,
                                        "bayesian (the default), random or exhaustive")
      ->type_name("NAME");
  command.add_option("--budget", request.budget_seconds, "For the whole run")
      ->check(CLI::Range(0.001, 1e8).description(""))
      ->type_name("SECONDS");
  command.add_option("--max-evals", request.max_evals, "For each case; 200 if there is no budget")
      ->check(CLI::Range(1.0, 1e9).description(""))
      ->type_name("N");
  command.add_option("--replay", request.replay, "Search a Kernel Tuner cache file, with no device")
      ->excludes("--budget", "--device", "--table", "--filter", "--resume", "--shard", "--remote", "--via",
                 "--adb", "--dry-run", "configs")
      ->type_name("CACHE");
}

void add_repeatable(CLI::App& command, const char* name, Names& values, const char* description,
                    const char* type) {
  command.add_option(name, values, description)->allow_extra_args(false)->type_name(type);
}

void add_model_options(CLI::App& command, GraphRequest& request) {
  add_repeatable(command, "--input-shape", request.input_shapes,
                 "The sizes of an input that the model leaves open", "NAME=1x3x224x224");
  add_repeatable(command, "--kernels", request.kernels,
                 "A kernel of your own, for the model's nodes that it takes", "MANIFEST");
  add_repeatable(command, "--operator", request.operators,
                 "An operator file that stands for the model's nodes of its name, or of TYPE", "[TYPE=]FILE");
}

void add_graph_options(CLI::App& command, GraphRequest& request) {
  request.command = RunKind::graph;
  command.add_option("model", request.files, "An ONNX or TFLite file, or a JSON graph")
      ->required()
      ->expected(1)
      ->type_name("MODEL");
  add_model_options(command, request);
  add_repeatable(command, "--inputs", request.inputs, "An input's values; random ones by default",
                 "NAME=FILE.npy");
  add_repeatable(command, "--fallback", request.fallbacks,
                 "Run these nodes on the reference; also from FUSELAB_FALLBACK", "OP-OR-NODE");
  command.add_option("--table", request.table, "Run a tuning table's variants")->type_name("FILE");
  command.add_option("--dump", request.dump, "Write the graph's outputs as .npy files")->type_name("DIR");
  command.add_option("--dot", request.dot, "Draw the graph, with what fused, for Graphviz")
      ->type_name("FILE");
  command
      .add_option("--emit-config", request.emit_config,
                  "Write the distinct fused cases as a config, and run nothing")
      ->type_name("FILE");
  command.add_flag("--dry-run", request.dry_run, "Show what fuses, and run nothing");
  add_session_options(command, request);
}

CLI::Option* add_threshold(CLI::App& command, std::string& threshold) {
  return command.add_option("--threshold", threshold, "The least change that counts; 5% by default")
      ->type_name("PERCENT");
}

void add_acknowledged(CLI::App& command, std::string& file) {
  command.add_option("--acknowledged", file, "Slowdowns that are intended")->type_name("FILE");
}

void add_file_commands(CLI::App& app, FileRequest& request, Console& console, Exit& exit) {
  const auto add = [&](const char* name, const char* description, const std::function<void()>& run,
                       const char* inputs, const char* formats) {
    CLI::App* command = app.add_subcommand(name, description)->callback(run);
    command->add_option("results", request.inputs, inputs)->required()->type_name("RESULTS");
    command->add_option("-o,--output", request.output, "The file to write")->required()->type_name("FILE");
    if (formats != nullptr) command->add_option("--format", request.format, formats)->type_name("F");
    return command;
  };
  CLI::App* table = add(
      "table", "Build a tuning table from results", [&] { make_table(request, console); },
      "Results of run or tune, and tables to merge",
      "json, csv, header or library; by default, what the file's ending says");
  table->get_option("--output")->description("The file to write, or a library's folder");
  table->add_option("--within", request.within, "Keep the fewest variants that stay this near the best")
      ->type_name("PERCENT");
  table->add_option("--prefix", request.prefix, "Starts a library's names; tuned by default")
      ->type_name("NAME");
  table
      ->add_option("--test-values", request.test_values,
                   "Elements of each output that a library's tests compare")
      ->check(CLI::Range(1, 1 << 24))
      ->type_name("N");
  add(
      "merge", "Join the shards of a run", [&] { exit = print_outcome(merge_files(request)); },
      "The shards' results", nullptr);
  add(
      "report", "Write a dashboard as one HTML page", [&] { make_report(request, console); },
      "Results files, or folders of them", nullptr);

  CLI::App* compare = add(
      "compare", "Judge a run beside an earlier one: slower, faster, same or inconclusive",
      [&] { exit = compare_files(request, console); }, "The base run or a folder of runs, then the new one",
      "table, markdown or json; by default, what the file's ending says");
  compare->get_option("results")->expected(2);
  compare->get_option("--output")->required(false);
  add_threshold(*compare, request.threshold);
  add_acknowledged(*compare, request.acknowledged);
  compare->add_flag("--all", request.all, "List every result");

  CLI::App* other = add(
      "export", "Write results in another tool's format", [&] { export_results(request, console); },
      "A results file", "gbench, github-benchmark, t4, kernel-tuner, csv or junit");
  other->get_option("results")->expected(1);
  other->get_option("--format")->required();
  other->add_option("--filter", request.filter, "Only results whose id matches")->type_name("REGEX");
}

Exit run(int argc, char** argv) {
  CLI::App app("Checks and times fused OpenCL and NEON kernels.", "fuselab");
  app.set_version_flag("--version", "fuselab " FUSELAB_VERSION);
  app.set_help_all_flag("--help-all", "Print the options of every command");
  app.require_subcommand(1);
  Exit exit = Exit::passed;

  Console console;
  HostRequest host;
  CLI::App* devices = app.add_subcommand("devices", "List the devices")->callback([&] {
    const std::vector<std::vector<Device>> lists = list_devices(host, console);
    print_devices(lists);
    exit = lists.empty() ? Exit::unchecked : Exit::passed;
  });
  add_host_options(*devices, host);
  app.add_subcommand("list", "List the operators, activations and built-in kernels")
      ->callback(print_catalogue);

  GraphRequest graph;
  const auto finish_model = [&](const GraphOutcome& outcome) {
    console.clear();
    exit = print_graph(outcome);
  };
  RunRequest request;
  const auto add_run_command = [&](RunKind kind, const char* description) {
    CLI::App* command = app.add_subcommand(name_of(kind), description)->callback([&, kind] {
      request.command = kind;
      if (kind == RunKind::tune && names_a_model(request))
        return finish_model(tune_model(request, graph, console));
      if (!graph.input_shapes.empty() || !graph.kernels.empty() || !graph.operators.empty())
        throw InputError("--input-shape, --kernels and --operator are for a model; a config states its own");
      if (request.dry_run) {
        exit = list_variants(request, console);
        return;
      }
      const RunOutcome outcome =
          request.replay.empty() ? run_configs(request, console) : replay_search(request);
      console.clear();
      exit = print_outcome(outcome);
    });
    add_run_options(*command, request);
    return command;
  };
  add_run_command(RunKind::check, "Compile every variant and check it against the reference");
  CLI::App* timed =
      add_run_command(RunKind::run, "Check every variant, time those that pass, and print the best");
  add_threshold(*timed, request.threshold)
      ->needs(timed
                  ->add_option("--baseline", request.baseline,
                               "Compare with these results or a folder of them, and measure suspects again")
                  ->type_name("FILE"));
  add_acknowledged(*timed, request.acknowledged);
  CLI::App* tune =
      add_run_command(RunKind::tune, "Search each case's variants for the fastest, within a budget");
  tune->get_option("configs")->description("Config files, or one model");
  add_tune_options(*tune, request);
  add_model_options(*tune, graph);

  add_graph_options(*app.add_subcommand("graph", "Fuse a model's graph, and check it against the unfused one")
                         ->callback([&] { finish_model(run_graph(graph, console)); }),
                    graph);

  FileRequest files;
  add_file_commands(app, files, console, exit);

  StarterRequest starter;
  CLI::App* init =
      app.add_subcommand("init", "Write a working kernel, manifest and config to start from")->callback([&] {
        write_starter(starter, console);
      });
  CLI::Option* op = init->add_option("--op", starter.op, "An operator's name, or its file")->type_name("OP");
  init->add_option("--new-op", starter.new_op, "Also write an operator file, with this name")
      ->excludes(op)
      ->type_name("NAME");
  init->add_option("--backend", starter.backend, "opencl or neon")->required()->type_name("B");
  init->add_option("folder", starter.folder, "Where to write them")->required()->type_name("DIR");

  Names commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) commands.push_back(command->get_name());
  if (argc > 1 && argv[1][0] != '-' && !contains(commands, argv[1]))
    throw InputError(unknown_name("command", argv[1], commands));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::passed : Exit::bad_input;
  }
  if (const std::optional<std::string> failure = output_failure(); failure && exit == Exit::passed)
    throw std::runtime_error(*failure);
  return exit;
}

int complain(const std::exception& error, Exit exit) {
  print_warning(error.what());
  return static_cast<int>(exit);
}

}  // namespace
}  // namespace fuselab

int main(int argc, char** argv) {
  using namespace fuselab;
  try {
    return static_cast<int>(run(argc, argv));
  } catch (const InputError& error) {
    return complain(error, Exit::bad_input);
  } catch (const Interrupted&) {
    return static_cast<int>(Exit::interrupted);
  } catch (const std::exception& error) {
    // Whatever else went wrong, the gate has not done its work.
    return complain(error, Exit::unchecked);
  }
}
