#include "harness/model/graph_text.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

Json pairs_json(const std::vector<NodePair>& pairs) {
  Json list = Json::array();
  for (const NodePair& pair : pairs) {
    list.push_back({{"rule", pair.rule}, {"producer", pair.producer}, {"consumer", pair.consumer}});
    if (!pair.reason.empty()) list.back()["reason"] = pair.reason;
  }
  return list;
}

std::string dot_text(const std::string& text) {
  std::string quoted = "\"";
  for (const char character : printable(valid_utf8(text)))
    quoted += character == '\n'                       ? "\\n"
              : character == '&'                      ? "&amp;"
              : character == '"' || character == '\\' ? std::string{'\\', character}
                                                      : std::string(1, character);
  return quoted + "\"";
}

}  // namespace

std::string types_of(const Node& fused, const Graph& model) {
  Names types;
  for (const std::size_t source : fused.sources) types.push_back(model.nodes[source].type);
  return join(types, " + ");
}

Json graph_json(const Graph& model, const Fusion& fusion, const std::vector<NodeReport>& reports,
                bool counted) {
  Json graph{{"nodes_before", model.nodes.size()},
             {"nodes_after", fusion.graph.nodes.size()},
             {"fusions", pairs_json(fusion.fused)},
             {"refused", pairs_json(fusion.refused)}};
  if (!model.unknown.empty()) graph["unknown"] = model.unknown;
  Json nodes = Json::array();

  for (const Node& node : fusion.graph.nodes) {
    Json entry{{"name", node.name}, {"of", Json::array()}};
    for (const std::size_t source : node.sources) entry["of"].push_back(model.nodes[source].name);
    if (node.c) entry["case_id"] = case_id(*node.c);
    if (nodes.size() < reports.size()) {
      const NodeReport& report = reports[nodes.size()];
      entry["runs_on"] = report.where;
      if (report.variant)
        entry.update({{"variant", report.variant_id}, {"table", to_json(report.table, {})}});
      if (report.cost) entry["cost"] = *report.cost;
      if (report.default_cost) entry["default_cost"] = *report.default_cost;
      if (report.unfused_cost) entry["unfused_cost"] = *report.unfused_cost;
      if (report.failed && !graph.contains("first_wrong_node")) graph["first_wrong_node"] = node.name;
    }
    nodes.push_back(std::move(entry));
  }
  const std::array<double, 2> totals = total_costs(reports);
  if (!reports.empty())
    graph["total"] = {
        {"unit", counted ? "instructions" : "ns"}, {"cost", totals[0]}, {"unfused_cost", totals[1]}};
  graph["nodes"] = std::move(nodes);
  return graph;
}

std::string graph_dot(const Graph& model, const Fusion& fusion) {
  std::string text = "digraph model {\n  node [shape=box, style=rounded];\n";
  std::vector<std::string> fused_name(model.nodes.size());
  for (const Node& node : fusion.graph.nodes) {
    if (node.sources.size() > 1)
      text += fmt::format("  subgraph cluster_{} {{\n  label={}; style=filled; color=\"#d6ebd9\";\n",
                          node.sources.front(), dot_text("fused: " + node.c.value().op->info().name));
    for (const std::size_t source : node.sources) {
      fused_name[source] = node.name;
      text += fmt::format("  n{} [label={}];\n", source,
                          dot_text(model.nodes[source].type + "\n" + model.nodes[source].name));
    }
    if (node.sources.size() > 1) text += "  }\n";
  }
  const Uses uses(model);
  const auto origin = [&](ValueId value) {
    return uses.producer[value] ? fmt::format("n{}", *uses.producer[value]) : fmt::format("i{}", value);
  };
  for (const ValueId value : model.inputs)
    text += fmt::format("  i{} [label={}, shape=ellipse];\n", value, dot_text(model.values[value].name));
  for (std::size_t reader = 0; reader < model.nodes.size(); ++reader) {
    for (const ValueId value : model.nodes[reader].inputs) {
      if (value == kAbsent || model.values[value].constant) continue;
      const auto refused = std::ranges::find_if(fusion.refused, [&](const NodePair& pair) {
        return uses.producer[value] && pair.producer == fused_name[*uses.producer[value]] &&
               pair.consumer == fused_name[reader];
      });
      const bool is_refused = refused != fusion.refused.end();
      text += fmt::format(
          "  {} -> n{} [label={}{}];\n", origin(value), reader,
          dot_text(is_refused ? "not fused: " + refused->reason : shape_text(model.values[value].shape)),
          is_refused ? ", color=red, fontcolor=red" : "");
    }
  }
  for (std::size_t output = 0; output < model.outputs.size(); ++output)
    text += fmt::format("  o{0} [label={1}, shape=ellipse];\n  {2} -> o{0};\n", output,
                        dot_text(model.outputs[output].first), origin(model.outputs[output].second));
  return text + "}\n";
}

}  // namespace fuselab
