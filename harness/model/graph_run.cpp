#include "harness/model/graph_run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>

#include "harness/model/fusion_proof.h"
#include "harness/model/output_check.h"

namespace fuselab {

std::array<double, 2> total_costs(const std::vector<NodeReport>& reports) {
  std::array<double, 2> totals{};
  for (const NodeReport& report : reports)
    totals = {totals[0] + report.cost.value_or(0),
              totals[1] + report.unfused_cost.value_or(report.cost.value_or(0))};
  return totals;
}

GraphRun::GraphRun(const Graph& model, const Graph& fused, Tensors inputs, NodeRunner& runner, Stages& stages,
                   Hooks hooks)
    : model_(model),
      fused_(fused),
      inputs_(std::move(inputs)),
      truth_(inputs_),
      actual_(inputs_),
      runner_(runner),
      stages_(stages),
      hooks_(std::move(hooks)) {}

bool GraphRun::falls_back(const Node& node) const {
  return std::ranges::any_of(node.sources,
                             [&](std::size_t source) { return hooks_.falls_back(model_.nodes[source]); }) ||
         hooks_.falls_back(node);
}

std::optional<NodeRunner::Checked> GraphRun::check_on_device(const Node& node, const TestVector& test,
                                                             bool is_fused) {
  std::optional<NodeRunner::Checked> checked = runner_.check(node, truth_, test);
  if (!checked) return checked;
  const Candidate& candidate = checked->candidate;
  if (is_failure(candidate.assessment.status)) hooks_.kernel_failed(node, candidate.variant, test);
  // Nodes may share a case and a variant, but not their tensors.
  const std::string id =
      fmt::format("{}@{}{}", result_id(*node.c, candidate.variant), node.name, is_fused ? "" : " (unfused)");
  stages_.observer().record(
      {*node.c, candidate.variant, candidate.assessment, checked->timing, {{"id", id}, {"node", node.name}}});
  return checked;
}

void GraphRun::check_node(const Node& node, NodeReport& report) {
  const bool on_device = node.c && !falls_back(node);
  std::vector<TestVector> tests;
  for (const std::size_t source : node.sources) {
    const Node& part = model_.nodes[source];
    if (part.c) {
      store_outputs(part, tests.emplace_back(test_vector_of(part, truth_, {})), truth_);
    } else {
      evaluate_on_host(part, model_, truth_);
    }
  }
  report.where = !node.c      ? "host"
                 : !on_device ? "reference, by --fallback"
                              : "reference, for want of a kernel";
  if (!node.c) return;
  const bool is_merged = node.sources.size() > 1;
  const TestVector test = is_merged ? test_vector_of(node, truth_, {}) : std::move(tests.front());
  if (is_merged) {
    const std::optional<std::string> fault = disprove_fusion(node, test, model_, truth_);
    hooks_.judged({"fusion", node.name, fused_.values[node.outputs.front()], fault});
    report.failed = fault.has_value();
  }
  const std::optional<NodeRunner::Checked> checked =
      on_device ? check_on_device(node, test, true) : std::nullopt;
  if (!checked) return;
  report.where = "device";
  report.choice = *runner_.choice_for(*node.c);
  report.failed |= is_failure(checked->candidate.assessment.status);
  if (!checked->timing) return;
  report.cost = static_cast<double>(checked->timing->median);
  report.unfused_cost = is_merged ? 0 : report.cost;
  auto of_part = tests.begin();
  for (const std::size_t source : is_merged ? node.sources : std::vector<std::size_t>{}) {
    const Node& part = model_.nodes[source];
    if (!part.c) continue;
    if (!runner_.timing_of(*part.c)) check_on_device(part, *of_part, false);
    ++of_part;
    const std::optional<Timing> timing = runner_.timing_of(*part.c);
    report.unfused_cost = timing && report.unfused_cost
                              ? std::optional(*report.unfused_cost + static_cast<double>(timing->median))
                              : std::nullopt;
  }
}

void GraphRun::check_nodes() {
  std::vector<const Node*> on_device;
  for (const Node& node : fused_.nodes) {
    if (!node.c || falls_back(node)) continue;
    on_device.push_back(&node);
    for (const std::size_t source : node.sources) {
      if (model_.nodes[source].c) on_device.push_back(&model_.nodes[source]);
    }
  }
  runner_.build(on_device);
  for (const Node& node : fused_.nodes) {
    check_node(node, reports_.emplace_back());
    stages_.observer().advance("checking nodes", 0.7);
  }
}

void GraphRun::judge_output(std::size_t output, double bound, const std::optional<std::string>& obstacle) {
  const auto& [name, id] = fused_.outputs[output];
  GraphVerdict verdict{"end_to_end", name, fused_.values[id], obstacle};
  if (actual_[id]) {
    const Expected expected = expected_output(*truth_[id], bound);
    const Comparison comparison = compare(actual_[id]->bytes.data(), expected.size(), expected);
    const std::int64_t index = comparison.first_wrong;
    verdict.error = comparison.error;
    verdict.fault =
        comparison.wrong == 0
            ? std::nullopt
            : std::optional(fmt::format("{}[{}] is {}, expected {} with a bound of {:.3g} ({} of {} wrong)",
                                        name, fmt::join(coordinates_of(index, verdict.value.shape), ","),
                                        (*actual_[id])[index], expected.value[index], expected.bound[index],
                                        comparison.wrong, counted(expected.size(), "element")));
  }
  hooks_.judged(verdict);
}

void GraphRun::check_end_to_end() {
  const auto allowances_of = [this](const Node& node) {
    const std::optional<TableChoice>& choice = reports_[&node - fused_.nodes.data()].choice;
    return choice ? choice->variant.kernel->allowances : Allowances{};
  };
  // Nothing is being timed any more, so the host may work meanwhile.
  std::future<Reals> bounds = std::async(std::launch::async, [&] {
    return output_bounds(fused_, inputs_, truth_, allowances_of, stages_.rig().options().seed);
  });
  std::optional<std::string> obstacle;
  for (std::size_t position = 0; position < fused_.nodes.size() && !obstacle; ++position) {
    const Node& node = fused_.nodes[position];
    if (!reports_[position].choice) {
      evaluate_on_host(node, fused_, actual_);
    } else if (const std::optional<std::string> fault = runner_.run(node, actual_)) {
      obstacle = fmt::format("it was not computed, since the node {} failed: {}", node.name, *fault);
      reports_[position].failed = true;
    }
    stages_.observer().advance("running end to end", 0.3);
  }
  const Reals found = bounds.get();
  for (std::size_t output = 0; output < found.size(); ++output) judge_output(output, found[output], obstacle);
}

}  // namespace fuselab
