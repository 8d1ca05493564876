#include "harness/spec/formula/interpreter.h"

#include <memory>
#include <utility>

#include <fmt/format.h>

#include "harness/support/parallel.h"

namespace fuselab {
namespace {

// Each instruction handles a run of this many values of one index, so that little time goes into walking
// the tree.
constexpr std::int64_t kLongestRun = 128;
constexpr std::int64_t kShortestUsefulRun = 16;
constexpr double kWorkOfOneTask = 1e5;
// How much longer than estimated a reduction may be.
constexpr double kMostExcess = 0x1p16;
constexpr double kNoError = 0;

// `count` values of one index, starting with its present one.
struct IndexRun {
  std::size_t index = 0;
  std::int64_t count = 1;
};

struct RunValues {
  const double* value = nullptr;
  std::int64_t step = 0;
  const double* error = &kNoError;
  std::int64_t error_step = 0;

  Bounded operator[](std::int64_t lane) const { return {value[lane * step], error[lane * error_step]}; }
  bool is_exact() const { return error == &kNoError; }
};

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): it is written before it is read.
struct RunMemory {
  std::array<double, kLongestRun> value;
  std::array<double, kLongestRun> error;

  void set(std::int64_t lane, Bounded result) {
    value[lane] = result.value;
    error[lane] = result.error;
  }
  RunValues values(IndexRun run) const {
    const std::int64_t step = run.count > 1 ? 1 : 0;
    return {value.data(), step, error.data(), step};
  }
};

// What a reduction has so far.
struct Accumulator {
  Sum sum;
  Bounded extreme{-kInfinity, 0};
};

class Interpreter {
 public:
  Interpreter(const BoundStatement& statement, const std::vector<BoundedArray>& arrays,
              const StepContext& context, double work)
      : arrays_(arrays),
        context_(context),
        memory_(std::make_unique_for_overwrite<RunMemory[]>(statement.instructions)),
        accumulators_(statement.instructions),
        terms_left_(std::min(kMostExcess * work, kMostFormulaWork)) {}

  std::int64_t& position(std::size_t index) { return position_[index]; }

  RunValues evaluate(const Instruction& node, IndexRun run) {
    if (!node.indices[run.index]) run.count = 1;
    RunMemory& memory = memory_[node.id];
    switch (node.kind) {
      case Instruction::Kind::constant:
        return {&node.constant.value, 0, node.constant.error == 0 ? &kNoError : &node.constant.error};
      case Instruction::Kind::index:
        for (std::int64_t lane = 0; lane < run.count; ++lane)
          memory.value[lane] = static_cast<double>(position_[node.slot] + lane);
        return {memory.value.data(), run.count > 1 ? 1 : 0};
      case Instruction::Kind::element:
        return read(node, run);
      case Instruction::Kind::choice:
        choose(node, run);
        break;
      case Instruction::Kind::reduction:
        reduce(node, run);
        break;
      case Instruction::Kind::step: {
        const RunValues x = evaluate(node.operands[0], run);
        const RunValues y = node.operands.size() > 1 ? evaluate(node.operands[1], run) : RunValues{&kNoError};
        for (std::int64_t lane = 0; lane < run.count; ++lane)
          memory.set(lane, take_step(node, context_, x[lane], y[lane]));
      }
    }
    return memory.values(run);
  }

 private:
  // For lanes of a run from `first` on.
  RunValues evaluate_part(const Instruction& node, IndexRun run, std::int64_t first, std::int64_t count) {
    position_[run.index] += first;
    const RunValues values = evaluate(node, {run.index, count});
    position_[run.index] -= first;
    return values;
  }

  static std::int64_t checked_index(const Instruction& element, const BoundedArray& array,
                                    std::size_t dimension, double index) {
    const bool is_inside = index >= 0 && index < static_cast<double>(array.shape[dimension]);
    if (is_inside && static_cast<double>(static_cast<std::int64_t>(index)) == index)
      return static_cast<std::int64_t>(index);
    const Instruction& node = element.operands[dimension];
    throw IndexError(
        node.column > 0 ? node.column : element.column,
        is_inside
            ? fmt::format("this index of {} is {}, which is not whole; / is real division, so use floor",
                          array.name, index)
            : fmt::format("this index of {} is {}, which is out of the range 0 to {}{}", array.name, index,
                          array.shape[dimension] - 1,
                          node.is_data ? "; give the tensor that it comes from a `range` that suits" : ""));
  }

  RunValues read(const Instruction& node, IndexRun run) {
    const BoundedArray& array = arrays_[node.slot];
    if (array.value.empty())
      throw IndexError(node.column, fmt::format("{} is absent, but is read", array.name));
    const auto is_regular = [&](const Instruction& index) {
      return !index.is_data && !index.irregular[run.index];
    };
    std::int64_t start = 0;
    std::int64_t step = 0;
    for (std::size_t dimension = 0; dimension < node.operands.size(); ++dimension) {
      start *= array.shape[dimension];
      step *= array.shape[dimension];
      const Instruction& index = node.operands[dimension];
      if (!is_regular(index)) continue;
      const auto at = [&](std::int64_t lane) {
        return checked_index(node, array, dimension, *evaluate_part(index, run, lane, 1).value);
      };
      const std::int64_t first = at(0);
      start += first;
      if (run.count == 1 || !index.indices[run.index]) continue;
      step += at(1) - first;
      at(run.count - 1);
    }
    const bool has_errors = !array.error.empty() && !node.is_exact;
    if (std::ranges::all_of(node.operands, is_regular))
      return {&array.value[start], step, has_errors ? &array.error[start] : &kNoError, has_errors ? step : 0};

    std::array<std::int64_t, kLongestRun> offsets{};
    std::bitset<kLongestRun> is_undecided;
    std::int64_t stride = 1;
    for (std::size_t dimension = node.operands.size(); dimension-- > 0; stride *= array.shape[dimension]) {
      if (is_regular(node.operands[dimension])) continue;
      const RunValues indices = evaluate(node.operands[dimension], run);
      for (std::int64_t lane = 0; lane < run.count; ++lane) {
        if (indices[lane].error > 0 && node.operands[dimension].is_data &&
            node.operands[dimension].is_whole) {
          is_undecided.set(lane);
        } else {
          offsets[lane] += stride * checked_index(node, array, dimension, indices[lane].value);
        }
      }
    }
    RunMemory& memory = memory_[node.id];
    for (std::int64_t lane = 0; lane < run.count; ++lane) {
      const std::int64_t offset = start + lane * step + offsets[lane];
      memory.set(lane, is_undecided[lane] ? kOutsideDomain
                       : has_errors       ? array[offset]
                                          : Bounded{array.value[offset]});
    }
    return memory.values(run);
  }

  // Each side is evaluated for the stretches of the run that may pick it.
  void choose(const Instruction& node, IndexRun run) {
    const RunValues conditions = evaluate(node.operands[0], run);
    RunMemory& memory = memory_[node.id];
    const auto outcome = [&](std::int64_t lane) {
      const Bounded condition = conditions[lane];
      return std::tuple(is_bounded(condition), is_undecided(condition), condition.value != 0);
    };
    for (std::int64_t first = 0, end = 0; first < run.count; first = end) {
      const auto [is_defined, takes_both, holds] = outcome(first);
      for (end = conditions.step == 0 ? run.count : first + 1;
           end < run.count && outcome(end) == outcome(first);)
        ++end;
      const auto side = [&](bool when) {
        return evaluate_part(node.operands[when ? 1 : 2], run, first, end - first);
      };
      const RunValues chosen =
          is_defined ? side(holds) : RunValues{&kOutsideDomain.value, 0, &kOutsideDomain.error};
      const RunValues other = is_defined && takes_both ? side(!holds) : chosen;
      for (std::int64_t lane = 0; lane < end - first; ++lane)
        memory.set(first + lane, takes_both ? covering(chosen[lane], other[lane]) : chosen[lane]);
    }
  }

  void reduce(const Instruction& node, IndexRun run) {
    std::vector<Accumulator>& accumulators = accumulators_[node.id];
    accumulators.assign(run.count, {});
    accumulate(node, run, accumulators.data());
    for (std::int64_t lane = 0; lane < run.count; ++lane)
      memory_[node.id].set(lane, result_of(node, accumulators[lane]));
  }

  Bounded result_of(const Instruction& node, const Accumulator& accumulator) const {
    if (node.operation != &kSum) {
      if (!is_bounded(accumulator.extreme)) return kOutsideDomain;
      return {node.operation == &kMaxOver ? accumulator.extreme.value : -accumulator.extreme.value,
              accumulator.extreme.error};
    }
    const Sum& sum = accumulator.sum;
    Bounded total = node.is_exact ? sum.without_rounding() : context_.arithmetic.total(sum, 1);
    if (total.error > 0 && !node.is_exact) total.error += node.accumulation[1] * sum.magnitude();
    if (std::isnan(total.value) || !is_bounded(accumulator.extreme)) return kOutsideDomain;
    if (std::isinf(total.value)) return {total.value, 0};
    // Some order of the terms would overflow.
    return is_bounded(total) && (node.is_exact || sum.magnitude() + total.error <= context_.highest)
               ? total
               : kOutsideDomain;
  }

  std::int64_t extent_of(const Instruction& reduction, Accumulator& accumulator) {
    const Instruction& node = reduction.operands[0];
    const Bounded extent = evaluate(node, {})[0];
    if (extent.error > 0 && node.is_whole) {
      accumulator.extreme = kOutsideDomain;
      return 0;
    }
    const std::size_t column = std::max<std::size_t>(node.column, 1);
    if (extent.value != std::floor(extent.value))
      throw IndexError(column, fmt::format("this extent is {}, which is not whole", extent.value));
    // An extent that depends on other values has only been estimated.
    if (node.kind != Instruction::Kind::constant) terms_left_ -= std::max(0.0, extent.value);
    if (terms_left_ < 0)
      throw IndexError(
          column, fmt::format("this extent is {}, and the reduction is too long to evaluate", extent.value));
    return static_cast<std::int64_t>(std::max(0.0, extent.value));
  }

  // A reduction of a reduction of the same kind is one, whose terms may come in any order.
  void accumulate(const Instruction& node, IndexRun run, Accumulator* accumulators) {
    const Instruction& body = node.operands[1];
    const bool is_nested = body.kind == Instruction::Kind::reduction && body.operation == node.operation;
    std::int64_t& own = position_[node.slot];
    const std::int64_t extent = extent_of(node, *accumulators);
    const bool extents_agree = !node.operands[0].is_data && !node.operands[0].indices[run.index];
    // Runs go along the reduction if that makes them longer, or keeps their reads together.
    const bool reads_better =
        body.strided[run.index] && !body.strided[node.slot] && extent >= 2 * kShortestUsefulRun;
    const bool runs_along = !is_nested && (reads_better || run.count < std::min(extent, kLongestRun / 2));
    if (run.count > 1 && (!extents_agree || runs_along)) {
      for (std::int64_t lane = 0; lane < run.count; ++lane, ++position_[run.index])
        accumulate(node, {run.index, 1}, accumulators + lane);
      position_[run.index] -= run.count;
    } else if (is_nested) {
      for (own = 0; own < extent; ++own) accumulate(body, run, accumulators);
    } else if (run.count > 1) {
      for (own = 0; own < extent; ++own)
        add_terms(node, body, run, [&](std::int64_t lane) -> Accumulator& { return accumulators[lane]; });
    } else {
      Accumulator local = *accumulators;
      for (own = 0; own < extent; own += kLongestRun)
        add_terms(node, body, {node.slot, std::min(kLongestRun, extent - own)},
                  [&](std::int64_t) -> Accumulator& { return local; });
      *accumulators = local;
    }
  }

  void add_terms(const Instruction& node, const Instruction& body, IndexRun run, const auto& accumulator) {
    // Padding adds nothing to a sum, and the terms beside it may be products.
    if (node.operation == &kSum && body.kind == Instruction::Kind::constant && body.constant.value == 0 &&
        body.constant.error == 0)
      return;
    if (body.kind == Instruction::Kind::choice && !body.operands[0].is_data &&
        !body.operands[0].indices[run.index]) {
      const bool holds = *evaluate(body.operands[0], run).value != 0;
      return add_terms(node, body.operands[holds ? 1 : 2], run, accumulator);
    }
    if (node.operation != &kSum) {
      const RunValues terms = evaluate(body, run);
      const double sign = node.operation == &kMaxOver ? 1 : -1;
      for (std::int64_t lane = 0; lane < run.count; ++lane) {
        Bounded& extreme = accumulator(lane).extreme;
        extreme = Arithmetic::maximum(extreme, {sign * terms[lane].value, terms[lane].error});
      }
      return;
    }
    // The sum's own bound covers the rounding of its products.
    static constexpr double kOne = 1;
    const bool is_product = body.kind == Instruction::Kind::step && body.operation->name == "*";
    const RunValues x = evaluate(is_product ? body.operands[0] : body, run);
    const RunValues y = is_product ? evaluate(body.operands[1], run) : RunValues{&kOne};
    if (x.is_exact() && y.is_exact()) {
      for (std::int64_t lane = 0; lane < run.count; ++lane)
        accumulator(lane).sum.add_product(x.value[lane * x.step], y.value[lane * y.step]);
    } else {
      for (std::int64_t lane = 0; lane < run.count; ++lane)
        accumulator(lane).sum.add(exact_product(x[lane], y[lane]));
    }
  }

  const std::vector<BoundedArray>& arrays_;
  const StepContext& context_;
  std::unique_ptr<RunMemory[]> memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it.
  std::vector<std::vector<Accumulator>> accumulators_;
  std::array<std::int64_t, kMostIndices> position_{};
  double terms_left_;
};

}  // namespace

BoundedArray run_statement(const BoundStatement& statement, const std::vector<BoundedArray>& arrays,
                           const StepContext& context, double work) {
  const Shape& extents = statement.extents;
  const std::vector<Loop>& loops = statement.source->loops;
  const std::int64_t size = element_count(extents);
  BoundedArray result{statement.source->name, extents, std::vector<double>(size), std::vector<double>(size)};

  // Runs go along the fastest dimension, unless that is short. `starts` counts them along each dimension.
  const auto along = extents.empty() || extents.back() >= kShortestUsefulRun
                         ? std::max<std::int64_t>(0, std::ssize(extents) - 1)
                         : std::ranges::max_element(extents) - extents.begin();
  const std::int64_t length = extents.empty() ? 1 : extents[along];
  const std::int64_t stride =
      extents.empty() ? 1 : element_count({extents.begin() + along + 1, extents.end()});
  // Few elements with much work each are still shared among the processors.
  const auto tasks =
      static_cast<std::int64_t>(std::clamp(work / kWorkOfOneTask, 1.0, static_cast<double>(size)));
  const auto processors = static_cast<std::int64_t>(tasks > 1 ? usable_processors() : 1);
  const std::int64_t run_length = std::clamp<std::int64_t>(size / processors, 1, kLongestRun);
  Shape starts = extents;
  if (!extents.empty()) starts[along] = ceil_div(length, run_length);
  const std::int64_t runs = element_count(starts);

  std::vector<std::optional<Interpreter>> interpreters(processors);
  const std::int64_t runs_of_task = ceil_div(runs, tasks);
  in_parallel(ceil_div(runs, runs_of_task), processors, [&](std::size_t task, std::size_t lane) {
    Interpreter& interpreter = interpreters[lane]
                                   ? *interpreters[lane]
                                   : interpreters[lane].emplace(statement, arrays, context, work);
    const auto begin = static_cast<std::int64_t>(task) * runs_of_task;
    for (std::int64_t number = begin; number < std::min(runs, begin + runs_of_task); ++number) {
      IndexRun run;
      std::int64_t offset = 0;
      for (std::int64_t dimension = std::ssize(extents), rest = number, step = 1; dimension-- > 0;
           rest /= starts[dimension]) {
        const std::int64_t position = rest % starts[dimension] * (dimension == along ? run_length : 1);
        interpreter.position(loops[dimension].index) = position;
        if (dimension == along) run = {loops[dimension].index, std::min(run_length, length - position)};
        offset += position * std::exchange(step, step * extents[dimension]);
      }
      const RunValues values = interpreter.evaluate(statement.value, run);
      for (std::int64_t element = 0; element < run.count; ++element) {
        result.value[offset + element * stride] = values[element].value;
        result.error[offset + element * stride] = values[element].error;
      }
    }
  });
  if (std::ranges::all_of(result.error, [](double error) { return error == 0; })) result.error = {};
  return result;
}

}  // namespace fuselab
