#include "harness/model/node_runner.h"

namespace fuselab {
namespace {

constexpr TimingPolicy kNodeTiming{.turns = 7, .warm_ups = 2};

}  // namespace

const std::vector<TableChoice>& NodeRunner::choices_for(const Case& c) {
  const PlannedCase& planned = target_.plan(c);
  const auto [choices, is_new] = choices_.try_emplace(planned.id);
  if (!is_new) return choices->second;
  const std::string& cxx = runner_.options().cxx;
  if (const std::optional<TableChoice> first = table_.choose(planned, planned.variants, cxx))
    choices->second.push_back(*first);
  for (const Variant& variant : planned.variants) {
    if (!choices->second.empty() && variant != choices->second.front().variant &&
        !table_.has_failed(variant, c, cxx))
      choices->second.push_back({variant, {}});
  }
  return choices->second;
}

Job NodeRunner::job_for(const Case& c, const TableChoice& choice) {
  Job job = runner_.job_for(target_.plan(c), choice.variant);
  job.candidate.alone = true;
  job.table = choice.table;
  return job;
}

void NodeRunner::build(const std::vector<const Node*>& nodes) {
  std::deque<Job> jobs;
  for (const Node* node : nodes) {
    if (const auto& choices = choices_for(node->c.value()); !choices.empty())
      jobs.push_back(job_for(*node->c, choices.front()));
  }
  runner_.build(jobs_where(jobs, [](const Job& /*job*/) { return true; }));
}

std::optional<Job> NodeRunner::screen_first(const std::vector<TableChoice>& choices, const Node& node,
                                            const Tensors& tensors,
                                            const std::shared_ptr<const TestVector>& plain) {
  const Case& c = node.c.value();
  std::optional<Job> skipped;
  std::map<const Manifest*, std::shared_ptr<const TestVector>> tests;
  for (const TableChoice& choice : choices) {
    Job job = job_for(c, choice);
    const Allowances& allowances = choice.variant.kernel->allowances;
    std::shared_ptr<const TestVector>& test = tests[choice.variant.kernel];
    if (!test)
      test = allowances == Allowances{}
                 ? plain
                 : std::make_shared<TestVector>(test_vector_of(node, tensors, allowances));
    job.test = test;
    runner_.screen({&job}, Code::exact);
    if (job.assessment().status != Status::skipped) return job;
    if (!skipped) skipped = std::move(job);
  }
  return skipped;
}

std::optional<Job> NodeRunner::check(const Node& node, const Tensors& tensors,
                                     const std::shared_ptr<const TestVector>& plain) {
  std::optional<Job> job = screen_first(choices_for(node.c.value()), node, tensors, plain);
  if (!job || !job->assessment().passing()) return job;
  if (const Evidence evidence(*job->test); evidence.unbounded() > 0 || evidence.emptiness()) {
    Job on_drawn_inputs = job_for(*node.c, {job->variant(), job->table.value()});
    runner_.screen({&on_drawn_inputs}, Code::exact);
    if (is_failure(on_drawn_inputs.assessment().status)) return on_drawn_inputs;
  }
  auto& [timed, timing] = timings_[job->planned->id];
  if (std::exchange(timed, job->variant()) != job->variant() || !timing) {
    runner_.time({&*job}, kNodeTiming, Code::exact);
    timing = job->assessment().timing;
  }
  job->assessment().timing = timing;
  return job;
}

std::optional<double> NodeRunner::default_cost(const Job& chosen, const Node& node, const Tensors& tensors,
                                               const std::shared_ptr<const TestVector>& plain) {
  const auto [known, is_new] = default_costs_.try_emplace(chosen.planned->id);
  if (!is_new) return known->second;
  std::vector<TableChoice> choices;
  choices.reserve(chosen.planned->variants.size());
  for (const Variant& variant : chosen.planned->variants) choices.push_back({variant, {}});
  Job job = screen_first(choices, node, tensors, plain).value();
  const bool is_chosen = job.variant() == chosen.variant();
  if (!is_chosen) runner_.time({&job}, kNodeTiming, Code::exact);
  if (const std::optional<Timing>& timing = (is_chosen ? chosen : job).assessment().timing)
    known->second = static_cast<double>(timing->median);
  return known->second;
}

std::optional<Timing> NodeRunner::timing_of(const Case& c) const {
  const auto found = timings_.find(case_id(c));
  return found != timings_.end() ? found->second.second : std::nullopt;
}

std::optional<std::string> NodeRunner::run(const Node& node, const Variant& variant, Tensors& tensors) {
  const Case& c = node.c.value();
  TestVector test = test_vector_of(node, tensors, {}, true);
  // Any value is taken here; the model's outputs are judged.
  for (const TensorSpec& spec : std::span(test.resolved.tensors).subspan(c.op->input_count()))
    test.tensors_to_change().outputs.push_back(
        {spec.dtype, Reals(spec.size()), Reals(spec.size(), kInfinity), {}});
  std::vector<Tensor> outputs;
  Job job = job_for(c, {variant, {}});
  job.test = std::make_shared<TestVector>(std::move(test));
  job.outputs = &outputs;
  runner_.screen({&job}, Code::exact);
  if (job.assessment().fault) return job.assessment().fault->message;
  for (std::size_t output = 0; output < node.outputs.size(); ++output) {
    if (node.outputs[output] != kAbsent)
      tensors[node.outputs[output]] = std::make_shared<Tensor>(std::move(outputs.at(output)));
  }
  return std::nullopt;
}

}  // namespace fuselab
