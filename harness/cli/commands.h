#pragma once

#include <cstdint>

#include "harness/support/text.h"

namespace fuselab {

enum class Exit : std::uint8_t { passed = 0, failed = 1, bad_input = 2, unchecked = 3, interrupted = 130 };

struct RunArguments {
  bool timed = false;
  Names configs;
  Names devices;
  std::string output;
  std::uint64_t seed = 1;
  std::string filter;
  double timeout_seconds = 30;
  // 0 for one on each processor.
  std::size_t jobs = 0;
  std::string cache;
  std::string cxx;
  std::string label;
  std::string dump;
  std::string junit;
  std::string known_failures;
  bool dry_run = false;
  bool show_macros = false;
  bool exhaustive = false;
  bool sanitize = false;
};

// Each throws InputError for bad usage or a bad file.
Exit run_command(const RunArguments& arguments);
Exit devices_command();
Exit list_command();
Exit table_command(const Names& results, const std::string& output);
Exit init_command(const std::string& op, const std::string& backend, const std::string& folder);

// Refuses an output that would replace one of the command's own inputs.
void require_other_file(const std::string& output, const Names& inputs);

}  // namespace fuselab
