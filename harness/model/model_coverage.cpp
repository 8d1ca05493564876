#include "harness/model/model_coverage.h"

#include <fmt/format.h>

namespace fuselab {

ModelCoverage coverage_of(const Graph& fused, const std::function<bool(std::size_t position)>& is_on_device) {
  ModelCoverage coverage{.nodes = fused.left_out};
  for (std::size_t position = 0; position < fused.nodes.size(); ++position) {
    const Node& node = fused.nodes[position];
    coverage.nodes += std::ssize(node.sources);
    coverage.on_host += node.host_op ? 1 : 0;
    if (!node.c) continue;
    coverage.multiply_adds += multiply_adds(*node.c);
    if (!is_on_device(position)) continue;
    coverage.on_device += std::ssize(node.sources);
    coverage.multiply_adds_on_device += multiply_adds(*node.c);
  }
  return coverage;
}

Names unknown_operator_lines(const Graph& graph) {
  const auto kind_of = [](const std::string& line) {
    const std::size_t start = line.rfind("unknown operator");
    return start == std::string::npos
               ? line
               : line.substr(start, line.find(" '", line.find(" with ", start)) - start);
  };
  std::map<std::string, std::int64_t> counts;
  for (const std::string& line : graph.unknown) ++counts[kind_of(line)];
  Names lines;
  for (const std::string& line : graph.unknown) {
    if (const auto first = counts.extract(kind_of(line)))
      lines.push_back(first.mapped() == 1
                          ? line
                          : fmt::format("{} (and {})", line, counted(first.mapped() - 1, "more node")));
  }
  if (graph.left_out > 0)
    lines.push_back(fmt::format("{} left out, since no shape is known after such an operator",
                                counted(graph.left_out, "node")));
  return lines;
}

}  // namespace fuselab
