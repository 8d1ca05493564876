#pragma once

#include "harness/model/graph_run.h"
#include "harness/run/commands.h"

// The files that `fuselab graph` reads and writes.
namespace fuselab {

struct LoadedModel {
  Graph graph;
  // By the input's id.
  std::map<ValueId, std::shared_ptr<const Tensor>> stated_inputs;
  // All that was read besides the model itself.
  Names files;
  // Those of --operator.
  Operators operators;
};

// The type, which may be empty, and the file.
std::pair<std::string, std::string> split_operator_option(const std::string& text);
// By its ending, or for JSON by its keys.
bool is_model_file(const std::string& file);

LoadedModel load_model(const GraphRequest& request);

// The constants, the stated inputs, and drawn values for the other inputs and for what unknown operators
// give.
Tensors input_tensors(const LoadedModel& model, const Graph& fused, std::uint64_t seed);

// The distinct cases that some kernel takes.
void emit_config(const GraphRequest& request, const std::string& name, const Graph& fused, Target& target,
                 Progress& progress);

// A config that runs one variant on the tensors of one node. Gives its path.
Path write_reproduction(const Path& folder, const Variant& variant, const TestVector& test);

// NAME.npy for each output, NAME.expected.npy for the reference's, and each input under inputs/. An output
// that follows from an unknown operator is not the model's, and is left out.
void dump_graph(const Path& folder, const Graph& fused, const GraphRun& run, const Names& inputs);

}  // namespace fuselab
