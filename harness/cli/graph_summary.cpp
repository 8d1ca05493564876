#include "harness/cli/graph_summary.h"

#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/model/graph_text.h"

namespace fuselab {

void print_fusion(const Graph& model, const Fusion& fusion) {
  print_line(fmt::format("{} before fusion, {} after", counted(std::ssize(model.nodes), "node"),
                         fusion.graph.nodes.size()));
  for (const Node& node : fusion.graph.nodes) {
    Names names;
    for (const std::size_t source : node.sources) names.push_back(model.nodes[source].name);
    if (names.size() > 1) print_line(fmt::format("  fused {}: {}", types_of(node, model), join(names, ", ")));
  }
  for (const NodePair& pair : fusion.refused)
    print_line(fmt::format("  not fused: {} and {}: {}", pair.producer, pair.consumer, pair.reason));
}

void print_nodes(const Graph& model, const Graph& fused, const std::vector<NodeReport>& reports,
                 bool counted) {
  const auto text = [&](const std::optional<double>& cost) { return cost ? cost_text(*cost, counted) : "-"; };
  std::vector<Names> rows{{"node", "of", "runs on", "fused", "unfused"}};
  std::set<std::string> stale;
  for (const NodeReport& report : reports) {
    const Node& node = fused.nodes[rows.size() - 1];
    rows.push_back({node.name, types_of(node, model),
                    report.choice ? variant_id(report.choice->variant) : report.where,
                    report.failed ? "FAILED" : text(report.cost), text(report.unfused_cost)});
    if (report.choice && !report.choice->stale.empty())
      stale.insert(
          fmt::format("stale table entry for {}: {}", case_id(node.c.value()), report.choice->stale));
  }
  print_line();
  print_table(rows, "  ");
  for (const std::string& warning : stale) print_warning(warning);
  const auto [cost, unfused] = total_costs(reports);
  if (cost == 0) return;
  print_line(
      fmt::format("On the device, {}: {} fused and {} unfused, a gain of {:.2f}x. Nodes on the host or the "
                  "reference are not counted.",
                  counted ? "in instructions under emulation" : "each node from cold caches", text(cost),
                  text(unfused), unfused / cost));
}

}  // namespace fuselab
