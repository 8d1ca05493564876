#include "harness/model/node_runner.h"

#include "harness/gate/case_check.h"

namespace fuselab {
namespace {

constexpr int kTurnsOfNode = 7;

}  // namespace

const TableChoice* NodeRunner::choice_for(const Case& c) {
  const PlannedCase& planned = target_.plan(c);
  const auto [choices, is_new] = choices_.try_emplace(planned.id);
  if (const std::optional<TableChoice> first =
          is_new ? table_.choose(planned, planned.variants) : std::nullopt) {
    choices->second.push_back(*first);
    for (const Variant& variant : planned.variants) {
      if (variant != first->variant) choices->second.push_back({variant, "default"});
    }
  }
  return choices->second.empty() ? nullptr : &choices->second.front();
}

void NodeRunner::build(const std::vector<const Node*>& nodes) {
  std::deque<Candidate> candidates;
  std::vector<CaseTask> tasks;
  for (const Node* node : nodes) {
    if (const TableChoice* choice = choice_for(node->c.value()))
      tasks.push_back({&*node->c, {&candidates.emplace_back(Candidate{choice->variant, true})}});
  }
  stages_.build({}, tasks, 0);
}

std::optional<NodeRunner::Checked> NodeRunner::check(const Node& node, const Tensors& tensors,
                                                     const TestVector& plain) {
  const Case& c = node.c.value();
  for (; choice_for(c) != nullptr; choices_.at(case_id(c)).pop_front()) {
    Checked checked{{choice_for(c)->variant, true}};
    Candidate& candidate = checked.candidate;
    const Allowances& allowances = candidate.variant.kernel->allowances;
    const std::optional<TestVector> own =
        allowances == Allowances{} ? std::nullopt : std::optional(test_vector_of(node, tensors, allowances));
    const TestVector& test = own ? *own : plain;
    stages_.check({{&c, {&candidate}}}, 0,
                  [&](Evaluator& evaluator, const CaseTask& /*part*/, std::size_t /*task*/) {
                    check_once(evaluator, candidate, test);
                  });
    if (candidate.assessment.status == Status::skipped) continue;
    if (!candidate.assessment.passing()) return checked;
    const auto [timing, is_new] = timings_.try_emplace(case_id(c));
    stages_.time(
        is_new ? 1 : 0, 0, [&, &samples = timing->second](Evaluator& evaluator, std::size_t /*index*/) {
          for (int turn = 0; turn == 0 || (samples && !samples->counted && turn < kTurnsOfNode); ++turn)
            stages_.add_turn(
                evaluator, candidate, test,
                [turn](const auto& launch) { return sample_turn(launch, turn == 0); }, samples);
        });
    checked.timing = timing->second;
    return checked;
  }
  return std::nullopt;
}

std::optional<Timing> NodeRunner::timing_of(const Case& c) const {
  const auto found = timings_.find(case_id(c));
  return found != timings_.end() ? found->second : std::nullopt;
}

std::optional<std::string> NodeRunner::run(const Node& node, Tensors& tensors) {
  const Case& c = node.c.value();
  TestVector test = test_vector_of(node, tensors, {}, true);
  // Any value is taken here; the model's outputs are judged.
  for (const TensorSpec& spec : std::span(test.resolved.tensors).subspan(c.op->input_count()))
    test.tensors.outputs.push_back({spec.dtype, Reals(spec.size()), Reals(spec.size(), kInfinity), {}});
  Candidate candidate{choice_for(c)->variant, true};
  std::vector<Tensor> outputs;
  stages_.check({{&c, {&candidate}}}, 0,
                [&](Evaluator& evaluator, const CaseTask& /*part*/, std::size_t /*task*/) {
                  outputs = check_once(evaluator, candidate, test, true);
                });
  if (candidate.assessment.fault) return candidate.assessment.fault->message;
  for (std::size_t output = 0; output < node.outputs.size(); ++output) {
    if (node.outputs[output] != kAbsent)
      tensors[node.outputs[output]] = std::make_shared<Tensor>(std::move(outputs.at(output)));
  }
  return std::nullopt;
}

}  // namespace fuselab
