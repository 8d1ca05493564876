#include <CLI/CLI.hpp>

#include "harness/cli/commands.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

void add_run_options(CLI::App& command, RunArguments& arguments) {
  command.add_option("configs", arguments.configs, "Config files")->required()->type_name("CONFIG");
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
  command.add_option("--filter", arguments.filter, "Only variants whose id matches")->type_name("REGEX");
  command.add_option("--timeout", arguments.timeout_seconds, "For one build or launch")
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->capture_default_str()
      ->type_name("SECONDS");
  command
      .add_option("--jobs", arguments.jobs, "Parallel builds and checks; one for each processor by default")
      ->check(CLI::Range(1, 128).description(""))
      ->type_name("N");
  command.add_option("--cache-dir", arguments.cache, "For compiled kernels; ~/.cache/fuselab by default")
      ->type_name("DIR");
  command.add_option("--cxx", arguments.cxx, "The compiler for NEON kernels")->type_name("COMPILER");
  command.add_option("--label", arguments.label, "The device's key in results and tables")->type_name("TEXT");
  command.add_option("--dump", arguments.dump, "Write each result's tensors as .npy files")->type_name("DIR");
  command.add_option("--junit", arguments.junit, "Also write JUnit XML")->type_name("FILE");
  command.add_option("--known-failures", arguments.known_failures, "Failures that do not fail the run")
      ->type_name("FILE");
  command.add_flag("--exhaustive", arguments.exhaustive,
                   "Also every f16 and 8-bit input, a sweep of f32, and a tensor over 2 GiB");
  command.add_flag("--sanitize", arguments.sanitize, "Also run OpenCL kernels under Oclgrind");
  CLI::Option* dry_run =
      command.add_flag("--dry-run", arguments.dry_run, "List the variants, and run nothing");
  command.add_flag("--macros", arguments.show_macros, "Also list each variant's source and macros")
      ->needs(dry_run);
}

Exit run(int argc, char** argv) {
  CLI::App app("Checks and times fused OpenCL and NEON kernels.", "fuselab");
  app.set_version_flag("--version", "fuselab " FUSELAB_VERSION);
  app.require_subcommand(1);
  Exit exit = Exit::passed;

  app.add_subcommand("devices", "List the devices")->callback([&] { exit = devices_command(); });
  app.add_subcommand("list", "List the operators, activations and built-in kernels")->callback([&] {
    exit = list_command();
  });

  RunArguments arguments;
  add_run_options(
      *app.add_subcommand("check", "Compile every variant and check it against the reference")->callback([&] {
        exit = run_command(arguments);
      }),
      arguments);
  const auto check_and_time = [&] {
    arguments.timed = true;
    exit = run_command(arguments);
  };
  add_run_options(*app.add_subcommand("run", "Check every variant, time those that pass, and print the best")
                       ->callback(check_and_time),
                  arguments);

  Names results;
  std::string output;
  CLI::App* table = app.add_subcommand("table", "Build a tuning table from results")->callback([&] {
    exit = table_command(results, output);
  });
  table->add_option("results", results, "Results files of run")->required()->type_name("RESULTS");
  table->add_option("-o,--output", output, "The table, in JSON")->required()->type_name("FILE");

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
