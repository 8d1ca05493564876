#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/cli/summary.h"
#include "harness/model/graph_text.h"

namespace fuselab {
namespace {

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
    rows.push_back({node.name, types_of(node, model), report.variant ? report.variant_id : report.where,
                    report.failed ? "FAILED" : text(report.cost), text(report.unfused_cost)});
    if (!report.table.stale.empty())
      stale.insert(fmt::format("stale table entry for {}: {}", case_id(node.c.value()), report.table.stale));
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

}  // namespace

Exit print_graph(const GraphOutcome& found) {
  if (found.fusion) print_fusion(found.model, *found.fusion);
  if (!found.outcome) return Exit::passed;
  if (!found.nodes.empty())
    print_nodes(found.model, found.fusion->graph, found.nodes, found.outcome->run.devices.front().emulated);
  const Exit exit = print_outcome(*found.outcome);
  if (found.first_wrong) {
    const auto& [node, variant, command] = *found.first_wrong;
    print_line(fmt::format(
        "The first node that leaves its bound is {}, with the kernel {}.\n  To see it alone: {}\n  To go on "
        "meanwhile: --fallback {}",
        node, variant, command, shell_quote(node)));
  }
  return exit;
}

}  // namespace fuselab
