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

GraphRun::GraphRun(std::string name, const Graph& model, const Graph& fused, Tensors inputs,
                   NodeRunner& runner, Hooks hooks)
    : model_(model),
      fused_(fused),
      inputs_(std::move(inputs)),
      truth_(inputs_),
      actual_(inputs_),
      runner_(runner),
      name_(std::move(name)),
      hooks_(std::move(hooks)) {}

bool GraphRun::falls_back(const Node& node) const {
  return std::ranges::any_of(node.sources,
                             [&](std::size_t source) { return hooks_.falls_back(model_.nodes[source]); }) ||
         hooks_.falls_back(node);
}

void GraphRun::record_verdict(const std::string& subject, const std::string& name, const Value& value,
                              const std::optional<std::string>& fault, const ErrorSummary& error) {
  Result result;
  result.case_id = fmt::format("graph/{}/{}", name_, name);
  result.id = result.case_id + "/" + subject;
  result.c = CaseRecord({{"op", "graph"}, {"dtype", traits(value.dtype).name}, {"shape", value.shape}});
  result.variant.kernel = subject;
  result.error = error;
  if (fault) result.stop(Status::fail, {FaultKind::mismatch, *fault});
  runner_.device_runner().record(std::move(result));
}

std::optional<Job> GraphRun::check_on_device(const Node& node, const std::shared_ptr<const TestVector>& test,
                                             bool is_fused) {
  std::optional<Job> job = runner_.check(node, truth_, test);
  if (!job) return job;
  if (is_failure(job->assessment().status))
    hooks_.kernel_failed(node, job->variant(), job->test ? *job->test : *test);
  Result result = runner_.device_runner().result_of(*job);
  // Nodes may share a case and a variant, but not their tensors.
  result.node = node.name;
  result.id += fmt::format("@{}{}", node.name, is_fused ? "" : " (unfused)");
  runner_.device_runner().record(std::move(result));
  return job->assessment().status == Status::skipped ? std::nullopt : job;
}

void GraphRun::check_node(const Node& node, NodeReport& report) {
  report.falls_back = falls_back(node);
  // The model's own nodes that compute, with their test vectors.
  std::vector<std::pair<const Node*, std::shared_ptr<const TestVector>>> parts;
  for (const std::size_t source : node.sources) {
    const Node& part = model_.nodes[source];
    if (part.c) {
      parts.emplace_back(&part, std::make_shared<TestVector>(test_vector_of(part, truth_, {})));
      store_outputs(part, *parts.back().second, truth_);
    } else {
      evaluate_on_host(part, model_, truth_);
    }
  }
  report.where = !node.is_known()    ? "nothing, being unknown"
                 : !node.c           ? "host"
                 : report.falls_back ? "reference, by --fallback"
                                     : "reference, for want of a kernel";
  if (!node.c) return;
  const bool is_merged = node.sources.size() > 1;
  const auto test =
      is_merged ? std::make_shared<const TestVector>(test_vector_of(node, truth_, {})) : parts.front().second;
  if (is_merged) {
    const std::optional<std::string> fault = disprove_fusion(node, *test, model_, truth_);
    record_verdict("fusion", node.name, fused_.values[node.outputs.front()], fault);
    report.failed = fault.has_value();
  }
  const std::optional<Job> job = report.falls_back ? std::nullopt : check_on_device(node, test, true);
  if (!job) return;
  report = {"device",
            job->variant(),
            variant_id(job->variant()),
            job->table.value(),
            {},
            {},
            report.failed || is_failure(job->assessment().status)};
  if (!job->assessment().timing) return;
  report.cost = report.unfused_cost = static_cast<double>(job->assessment().timing->median);
  if (report.table.match != Match::default_variant)
    report.default_cost = runner_.default_cost(*job, node, truth_, test);
  if (!is_merged) return;
  report.unfused_cost = 0;
  for (const auto& [part, of_part] : parts) {
    if (!runner_.timing_of(*part->c)) check_on_device(*part, of_part, false);
    const std::optional<Timing> timing = runner_.timing_of(*part->c);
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
    runner_.device_runner().progress().advance("checking nodes", 0.7);
  }
}

void GraphRun::judge_output(std::size_t output, const Expected& expected,
                            const std::optional<std::string>& obstacle) {
  const auto& [name, id] = fused_.outputs[output];
  const Value& value = fused_.values[id];
  if (!actual_[id]) return record_verdict("end_to_end", name, value, obstacle);
  const Comparison comparison = compare(actual_[id]->bytes.data(), expected.size(), expected);
  const std::int64_t index = comparison.first_wrong;
  std::optional<std::string> fault;
  if (comparison.wrong > 0) {
    fault = fmt::format("{}[{}] is {}, expected {} with a bound of {:.3g} ({} of {} wrong)", name,
                        fmt::join(coordinates_of(index, value.shape), ","), (*actual_[id])[index],
                        expected.value[index], expected.bound[index], comparison.wrong,
                        counted(expected.size(), "element"));
  }
  record_verdict("end_to_end", name, value, fault, comparison.error);
}

void GraphRun::check_end_to_end() {
  const auto allowances_of = [this](const Node& node) {
    const std::optional<Variant>& variant = reports_[&node - fused_.nodes.data()].variant;
    return variant ? variant->kernel->allowances : Allowances{};
  };
  // Nothing is being timed any more, so the host may work meanwhile.
  std::future<OutputBounds> drawn = std::async(std::launch::async, [&] {
    return OutputBounds(fused_, inputs_, truth_, allowances_of, runner_.device_runner().options().seed);
  });
  std::optional<std::string> obstacle;
  for (std::size_t position = 0; position < fused_.nodes.size() && !obstacle; ++position) {
    const Node& node = fused_.nodes[position];
    const std::optional<Variant>& variant = reports_[position].variant;
    if (!variant) {
      evaluate_on_host(node, fused_, actual_);
    } else if (const std::optional<std::string> fault = runner_.run(node, *variant, actual_)) {
      obstacle = fmt::format("it was not computed, since the node {} failed: {}", node.name, *fault);
      reports_[position].failed = true;
    }
    runner_.device_runner().progress().advance("running end to end", 0.3);
  }
  OutputBounds bounds = drawn.get();
  if (std::ranges::none_of(reports_, &NodeReport::failed)) bounds.settle(actual_);
  for (std::size_t output = 0; output < fused_.outputs.size(); ++output)
    judge_output(output, bounds.expected(output), obstacle);
}

}  // namespace fuselab
