#pragma once

#include <fmt/format.h>

#include "harness/model/graph.h"
#include "harness/spec/json_node.h"
#include "harness/support/parallel.h"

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

struct ImportOptions {
  InputShapes shapes{};
  // A user's operators, by the type of the nodes that each stands for.
  std::map<std::string, const Operator*> operators{};
  // What the graph's tensors may take.
  double most_bytes = physical_memory_bytes();

  // Letter case and underscores make no difference. Null if none stands for it.
  const Operator* operator_for(const std::string& type) const;
};

// Neither Protocol Buffers nor FlatBuffers can hold more.
inline constexpr std::uintmax_t kLargestModelBytes = (1U << 31U) - 2;

// These throw InputError, with the file, the node and the cause. `files` gets the others that they read.
Graph read_onnx(const Path& file, const ImportOptions& options, Names& files);
Graph read_tflite(const Path& file, const std::string& content, const ImportOptions& options);
Graph read_json_graph(const JsonNode& root, const ImportOptions& options, Names& files);

}  // namespace fuselab
