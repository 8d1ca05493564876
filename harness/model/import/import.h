#pragma once

#include <fmt/format.h>

#include "harness/model/graph.h"
#include "harness/spec/json_node.h"

namespace fuselab {

using ValueIds = std::vector<ValueId>;

// For a fault of a model's. The reader adds where it is.
template <typename... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  throw CaseError("", fmt::format(cause, std::forward<Arguments>(arguments)...));
}

// What a user says of one of the graph's inputs.
struct InputShape {
  Shape shape;
  // It is the shape of a file, and so only settles what the model leaves open.
  bool is_hint = false;
};
using InputShapes = std::map<std::string, InputShape>;

// These throw InputError, with the file, the node and the cause. `files` gets the others that they read.
Graph read_onnx(const Path& file, const InputShapes& shapes, Names& files);
Graph read_json_graph(const JsonNode& root, const InputShapes& shapes, Names& files);

}  // namespace fuselab
