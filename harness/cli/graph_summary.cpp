#include <fmt/format.h>

#include <numeric>

#include "harness/cli/console.h"
#include "harness/cli/summary.h"
#include "harness/model/graph_text.h"

namespace fuselab {
namespace {

// The summary is for a terminal, and the results file has the whole of each list.
constexpr std::size_t kSummaryColumns = 100;
constexpr std::size_t kMostTallies = 6;
constexpr std::size_t kMostNodeRows = 10;

// It loses its middle, since exporters' names differ at either end.
std::string shortened(const std::string& text, std::size_t width) {
  if (text.size() <= width) return text;
  std::size_t head = (width - 3) / 2;
  std::size_t tail = text.size() - (width - 3 - head);
  const auto is_inside_character = [&](std::size_t at) {
    return (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80;
  };
  while (head > 0 && is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return text.substr(0, head) + "..." + text.substr(tail);
}

// Counts lines by their kind, and shows the first of each.
class LineTally {
 public:
  void add(const std::string& kind, const std::string& line) {
    ++lines_.try_emplace(kind, 0, line).first->second.first;
  }

  void print(std::string_view label) const {
    std::multimap<std::int64_t, std::string, std::greater<>> sorted;
    for (const auto& [kind, entry] : lines_) sorted.insert(entry);
    std::int64_t others = 0;
    for (std::size_t shown = 0; const auto& [count, line] : sorted) {
      if (shown++ < kMostTallies) {
        print_line(
            fmt::format("  {:>4} {} {}", count, label, shortened(line, kSummaryColumns - 8 - label.size())));
      } else {
        others += count;
      }
    }
    if (others > 0) print_line(fmt::format("  {:>4} {} others", others, label));
  }

 private:
  std::map<std::string, std::pair<std::int64_t, std::string>> lines_;
};

void print_fusion(const Graph& model, const Fusion& fusion) {
  print_line(fmt::format("{} before fusion, {} after", counted(std::ssize(model.nodes), "node"),
                         fusion.graph.nodes.size()));
  LineTally fused;
  for (const Node& node : fusion.graph.nodes) {
    if (node.sources.size() > 1) fused.add(types_of(node, model), types_of(node, model));
  }
  fused.print("fused:");
  LineTally refused;
  for (const NodePair& pair : fusion.refused)
    refused.add(pair.rule + std::string(pair.cause),
                fmt::format("{}, as at {}: {}", pair.rule, shortened(pair.consumer, 20), pair.reason));
  refused.print("not fused:");
}

// Those that have failed and then the costliest, in the model's order.
std::vector<std::size_t> notable_nodes(const std::vector<NodeReport>& reports) {
  std::vector<std::size_t> positions(reports.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, std::greater<>(), [&](std::size_t position) {
    return reports[position].failed ? kInfinity : reports[position].cost.value_or(0);
  });
  positions.resize(std::min(positions.size(), kMostNodeRows));
  std::ranges::sort(positions);
  return positions;
}

void print_nodes(const Graph& model, const Graph& fused, const std::vector<NodeReport>& reports,
                 bool is_counted) {
  const auto text = [&](const std::optional<double>& cost) {
    return cost ? cost_text(*cost, is_counted) : "-";
  };
  std::vector<Names> rows{{"node", "of", "runs on", "fused", "unfused"}};
  for (const std::size_t position : notable_nodes(reports)) {
    const NodeReport& report = reports[position];
    rows.push_back(
        {shortened(fused.nodes[position].name, 20), shortened(types_of(fused.nodes[position], model), 18),
         shortened(report.variant ? report.variant_id.substr(0, report.variant_id.find('/')) : report.where,
                   26),
         report.failed ? "FAILED" : text(report.cost), text(report.unfused_cost)});
  }
  print_line();
  print_table(rows, "  ");
  if (reports.size() > kMostNodeRows)
    print_line(fmt::format("  and {}, which the results file lists",
                           counted(std::ssize(reports) - std::ssize(rows) + 1, "more node")));
  std::map<std::string, std::set<std::string>> stale;
  for (std::size_t position = 0; position < reports.size(); ++position) {
    if (!reports[position].table.stale.empty())
      stale[reports[position].table.stale].insert(case_id(fused.nodes[position].c.value()));
  }
  for (const auto& [cause, cases] : stale)
    print_warning(fmt::format("stale table entry for {}{}: {}", *cases.begin(),
                              cases.size() > 1 ? fmt::format(" and {} more", cases.size() - 1) : "", cause));
  const auto [cost, unfused] = total_costs(reports);
  if (cost == 0) return;
  print_line(fmt::format("On the device: {} fused and {} unfused, a gain of {:.2f}x", text(cost),
                         text(unfused), unfused / cost));
  print_line(fmt::format("  {}; nodes on the host or the reference are not counted",
                         is_counted ? "In instructions under emulation" : "Each node from cold caches"));
}

// Rounded down, so that only all is 100%.
std::string share_text(double part, double whole) {
  return fmt::format("{:g}%", part >= whole ? 100 : std::floor(1000 * part / whole) / 10);
}

void print_coverage(const ModelCoverage& coverage, bool is_all_known, bool has_run) {
  const std::int64_t nodes = coverage.on_device + coverage.on_host;
  print_line(fmt::format("{}: {} of {} ({}), {} on the device and {} on the host",
                         has_run ? "Checked" : "Covered", nodes, counted(coverage.nodes, "node"),
                         share_text(static_cast<double>(nodes), static_cast<double>(coverage.nodes)),
                         coverage.on_device, coverage.on_host));
  if (coverage.multiply_adds > 0)
    print_line(fmt::format("  {} of the {:.3g} multiply-adds{} are on the device",
                           share_text(coverage.multiply_adds_on_device, coverage.multiply_adds),
                           coverage.multiply_adds, is_all_known ? "" : " of known operators"));
  if (!is_all_known)
    print_line("  Drawn values stand for what unknown operators give; --operator FILE defines one");
}

void print_end_to_end(const RunRecord& run) {
  ErrorSummary error;
  std::int64_t outputs = 0;
  for (const Result& result : run.results) {
    if (result.variant.kernel != "end_to_end" || result.c.op() != "graph") continue;
    error.merge(result.error);
    ++outputs;
  }
  if (outputs > 0)
    print_line(fmt::format("End to end: {} off by at most {:.3g}, and by {:.3g}% of the bound",
                           counted(outputs, "output"), error.max_abs, 100 * error.bound_used));
}

}  // namespace

Exit print_graph(const GraphOutcome& found) {
  if (found.fusion) print_fusion(found.model, *found.fusion);
  const bool is_counted =
      found.outcome && std::ranges::any_of(found.outcome->run.devices, &DeviceRecord::emulated);
  if (!found.nodes.empty()) print_nodes(found.model, found.fusion.value().graph, found.nodes, is_counted);
  if (found.coverage.nodes > 0)
    print_coverage(found.coverage, found.model.unknown.empty(), !found.nodes.empty());
  if (!found.outcome) {
    for (const std::string& gap : found.gaps) print_warning(gap);
    return found.gaps.empty() ? Exit::passed : Exit::unchecked;
  }
  print_end_to_end(found.outcome->run);
  const Exit exit = print_outcome(*found.outcome);
  if (found.first_wrong) {
    const auto& [node, variant, command] = *found.first_wrong;
    print_line(fmt::format(
        "The first node that leaves its bound is {}, with the kernel {}.\n  To see it alone: {}\n  To go on "
        "meanwhile: --fallback {}",
        node, variant, command, shell_quote(node)));
  }
  if (found.tuned_costs) {
    const auto [tuned, by_default] = *found.tuned_costs;
    print_line(fmt::format("The model's kernels: {} tuned and {} by default, a gain of {:.2f}x",
                           cost_text(tuned, is_counted), cost_text(by_default, is_counted),
                           by_default / tuned));
  }
  return exit;
}

}  // namespace fuselab
