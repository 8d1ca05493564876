#include <CLI/CLI.hpp>

#include "harness/cli/commands.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

void add_host_options(CLI::App& command, HostArguments& arguments) {
  CLI::Option* remote =
      command.add_option("--remote", arguments.remote, "Run the kernels on this machine, through ssh")
          ->type_name("[USER@]HOST");
  command.add_option("--via", arguments.via, "Run the kernels through this launcher, such as srun")
      ->excludes(remote)
      ->type_name("COMMAND");
  command.add_option("--cpus", arguments.cpus, "The processors that kernels run on, such as 4-7")
      ->type_name("LIST");
  command.add_option("--timeout", arguments.timeout_seconds, "For one build or launch")
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->capture_default_str()
      ->type_name("SECONDS");
  command.add_option("--cache-dir", arguments.cache, "For compiled kernels; ~/.cache/fuselab by default")
      ->type_name("DIR");
  command.add_option("--cache-limit", arguments.cache_mebibytes, "The size that the cache is cut back to")
      ->envname("FUSELAB_CACHE_LIMIT")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->capture_default_str()
      ->type_name("MIB");
}

void add_session_options(CLI::App& command, SessionArguments& arguments) {
  command
      .add_option("--device", arguments.devices,
                  "opencl, opencl:N, opencl:NAME, neon or neon:CPU; repeatable")
      ->allow_extra_args(false)
      ->type_name("ID");
  command.add_option("-o,--output", arguments.output, "The results file; a new one in results/ by default")
      ->type_name("FILE");
  command.add_option("--seed", arguments.seed, "Of the generated inputs")
      ->check(CLI::Range(0.0, 0x1p53).description(""))
      ->capture_default_str()
      ->type_name("N");
  command
      .add_option("--jobs", arguments.jobs, "Parallel builds and checks; one for each processor by default")
      ->check(CLI::Range(1, 128).description(""))
      ->type_name("N");
  command.add_option("--cxx", arguments.cxx, "The compiler for NEON kernels")->type_name("COMPILER");
  command.add_option("--label", arguments.label, "The device's key in results and tables")->type_name("TEXT");
  command.add_option("--junit", arguments.junit, "Also write JUnit XML")->type_name("FILE");
  command.add_option("--known-failures", arguments.known_failures, "Failures that do not fail the run")
      ->type_name("FILE");
  add_host_options(command, arguments);
}

void add_run_options(CLI::App& command, RunArguments& arguments) {
  add_session_options(command, arguments);
  command.add_option("configs", arguments.files, "Config files")->type_name("CONFIG");
  command.add_option("--filter", arguments.filter, "Only variants whose id matches")->type_name("REGEX");
  command.add_option("--dump", arguments.dump, "Write each result's tensors as .npy files")->type_name("DIR");
  command.add_option("--table", arguments.table, "Only a tuning table's choices; for tune, where to start")
      ->type_name("FILE");
  command.add_option("--shard", arguments.shard, "Only part I of N of the cases; merge joins the parts")
      ->type_name("I/N");
  command.add_flag("--exhaustive", arguments.exhaustive,
                   "Also every f16 and 8-bit input, a sweep of f32, and a tensor over 2 GiB");
  command.add_flag("--sanitize", arguments.sanitize, "Also run OpenCL kernels under Oclgrind");
  command.add_flag("--resume", arguments.resume, "Go on from where the same command was stopped");
  CLI::Option* dry_run =
      command.add_flag("--dry-run", arguments.dry_run, "List the variants, and run nothing");
  command.add_flag("--macros", arguments.show_macros, "Also list each variant's source and macros")
      ->needs(dry_run);
}

void add_tune_options(CLI::App& command, RunArguments& arguments) {
  command.add_option("--strategy", arguments.strategy, "bayesian, random or exhaustive")
      ->capture_default_str()
      ->type_name("NAME");
  command.add_option("--budget", arguments.budget_seconds, "For the whole run")
      ->check(CLI::Range(0.001, 1e8).description(""))
      ->type_name("SECONDS");
  command.add_option("--max-evals", arguments.max_evals, "For each case; 200 if there is no budget")
      ->check(CLI::Range(1.0, 1e9).description(""))
      ->type_name("N");
  command.add_option("--replay", arguments.replay, "Search a Kernel Tuner cache file, with no device")
      ->excludes("--budget", "--device", "--table", "--filter", "--resume", "--shard", "--remote", "--via",
                 "--dry-run", "configs")
      ->type_name("CACHE");
}

void add_graph_options(CLI::App& command, GraphArguments& arguments) {
  const auto add_repeatable = [&](const char* name, Names& values, const char* description,
                                  const char* type) {
    command.add_option(name, values, description)->allow_extra_args(false)->type_name(type);
  };
  arguments.command = "graph";
  command.add_option("model", arguments.files, "An ONNX file, or a JSON graph")
      ->required()
      ->expected(1)
      ->type_name("MODEL");
  add_repeatable("--input-shape", arguments.input_shapes, "The sizes of an input that the model leaves open",
                 "NAME=1x3x224x224");
  add_repeatable("--inputs", arguments.inputs, "An input's values; random ones by default", "NAME=FILE.npy");
  add_repeatable("--kernels", arguments.kernels, "A kernel of your own, for the nodes that it takes",
                 "MANIFEST");
  add_repeatable("--fallback", arguments.fallbacks,
                 "Run these nodes on the reference; also from FUSELAB_FALLBACK", "OP-OR-NODE");
  command.add_option("--table", arguments.table, "Run a tuning table's variants")->type_name("FILE");
  command.add_option("--dump", arguments.dump, "Write the graph's outputs as .npy files")->type_name("DIR");
  command.add_option("--dot", arguments.dot, "Draw the graph, with what fused, for Graphviz")
      ->type_name("FILE");
  command
      .add_option("--emit-config", arguments.emit_config,
                  "Write the distinct fused cases as a config, and run nothing")
      ->type_name("FILE");
  command.add_flag("--dry-run", arguments.dry_run, "Show what fuses, and run nothing");
  add_session_options(command, arguments);
}

CLI::Option* add_threshold(CLI::App& command, std::string& threshold) {
  return command.add_option("--threshold", threshold, "The least change that counts; 5% by default")
      ->type_name("PERCENT");
}

void add_file_commands(CLI::App& app, FileArguments& arguments, Exit& exit) {
  const auto add = [&](const char* name, const char* description, Exit (*run)(const FileArguments&),
                       const char* inputs, const char* formats) {
    CLI::App* command = app.add_subcommand(name, description)->callback([&, run] { exit = run(arguments); });
    command->add_option("results", arguments.inputs, inputs)->required()->type_name("RESULTS");
    command->add_option("-o,--output", arguments.output, "The file to write")->required()->type_name("FILE");
    if (formats != nullptr) command->add_option("--format", arguments.format, formats)->type_name("F");
    return command;
  };
  add("table", "Build a tuning table from results", table_command,
      "Results of run or tune, and tables to merge",
      "json, csv or header; by default, what the file's ending says");
  add("merge", "Join the shards of a run", merge_command, "The shards' results", nullptr);
  add("report", "Write a dashboard as one HTML page", report_command, "Results files, or folders of them",
      nullptr);

  CLI::App* compare = add("compare", "Judge two results files: slower, faster, same or inconclusive",
                          compare_command, "The base run, then the new one",
                          "table, markdown or json; by default, what the file's ending says");
  compare->get_option("results")->expected(2);
  compare->get_option("--output")->required(false);
  add_threshold(*compare, arguments.threshold);
  compare->add_flag("--all", arguments.all, "List every result");

  CLI::App* other = add("export", "Write results in another tool's format", export_command, "A results file",
                        "gbench, github-benchmark, t4, kernel-tuner, csv or junit");
  other->get_option("results")->expected(1);
  other->get_option("--format")->required();
  other->add_option("--filter", arguments.filter, "Only results whose id matches")->type_name("REGEX");
}

Exit run(int argc, char** argv) {
  CLI::App app("Checks and times fused OpenCL and NEON kernels.", "fuselab");
  app.set_version_flag("--version", "fuselab " FUSELAB_VERSION);
  app.set_help_all_flag("--help-all", "Print the options of every command");
  app.require_subcommand(1);
  Exit exit = Exit::passed;

  HostArguments host;
  add_host_options(
      *app.add_subcommand("devices", "List the devices")->callback([&] { exit = devices_command(host); }),
      host);
  app.add_subcommand("list", "List the operators, activations and built-in kernels")->callback([&] {
    exit = list_command();
  });

  RunArguments arguments;
  const auto add_run_command = [&](const char* name, const char* description) {
    CLI::App* command = app.add_subcommand(name, description)->callback([&, name] {
      arguments.command = name;
      exit = arguments.replay.empty() ? run_command(arguments) : replay_command(arguments);
    });
    add_run_options(*command, arguments);
    return command;
  };
  add_run_command("check", "Compile every variant and check it against the reference");
  CLI::App* timed = add_run_command("run", "Check every variant, time those that pass, and print the best");
  add_threshold(*timed, arguments.threshold)
      ->needs(timed
                  ->add_option("--baseline", arguments.baseline,
                               "Compare with these results, and measure suspects again")
                  ->type_name("FILE"));
  add_tune_options(*add_run_command("tune", "Search each case's variants for the fastest, within a budget"),
                   arguments);

  GraphArguments graph;
  add_graph_options(*app.add_subcommand("graph", "Fuse a model's graph, and check it against the unfused one")
                         ->callback([&] { exit = graph_command(graph); }),
                    graph);

  FileArguments files;
  add_file_commands(app, files, exit);

  std::string op;
  std::string backend;
  std::string folder;
  CLI::App* init =
      app.add_subcommand("init", "Write a working kernel, manifest and config to start from")->callback([&] {
        exit = init_command(op, backend, folder);
      });
  init->add_option("--op", op, "The operator")->required()->type_name("OP");
  init->add_option("--backend", backend, "opencl or neon")->required()->type_name("B");
  init->add_option("folder", folder, "Where to write them")->required()->type_name("DIR");

  Names commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) commands.push_back(command->get_name());
  if (argc > 1 && argv[1][0] != '-' && !contains(commands, argv[1]))
    throw InputError(unknown_name("command", argv[1], commands));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::passed : Exit::bad_input;
  }
  return exit;
}

int complain(const std::exception& error, Exit exit) {
  std::fputs(("fuselab: " + printable(error.what()) + "\n").c_str(), stderr);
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
