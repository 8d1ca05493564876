#pragma once

#include <fmt/format.h>

#include "harness/model/graph.h"

namespace fuselab {

// Ends a rule's attempt, with the reason.
class Refusal : public std::runtime_error {
 public:
  template <typename... Arguments>
  explicit Refusal(const char* cause, const Arguments&... arguments)
      : std::runtime_error(fmt::format(fmt::runtime(cause), arguments...)), cause_(cause) {}
  // The reason without its names, by which refusals are tallied.
  std::string_view cause() const { return cause_; }

 private:
  std::string_view cause_;
};

// Two nodes that a rule applies to.
struct NodePair {
  std::string rule;
  std::string producer;
  std::string consumer;
  // Why they did not fuse; empty if they did.
  std::string reason{};
  std::string_view cause{};
};

struct Fusion {
  // It has the model's values under the same ids, and further constants.
  Graph graph;
  std::vector<NodePair> fused;
  std::vector<NodePair> refused;
};

// Why the target should not run `fused` in place of `parts`; nothing if it should.
using Objection =
    std::function<std::optional<Refusal>(const Case& fused, const std::vector<const Node*>& parts)>;

// Applies every rule until none has more to do.
Fusion fuse(const Graph& model, const Objection& objection);

}  // namespace fuselab
