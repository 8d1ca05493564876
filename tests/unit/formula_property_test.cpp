// Random formulas, evaluated as kernels would evaluate them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numbers>

#include "formula_helpers.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

// The test's own tree, so that it shares nothing with the parser.
struct RandomTerm {
  std::string name;
  std::vector<RandomTerm> operands{};

  // `column` is the index that the term's elements use.
  std::string text(const std::string& column) const {
    const auto operand = [&](std::size_t position) { return operands[position].text(column); };
    if (name == "x" || name == "y") return fmt::format("{}[r, {}]", name, column);
    if (name == "g" || name == "s") return fmt::format("{}[{}]", name, name == "g" ? column : "r");
    if (operands.empty()) return name;
    if (name == "?")
      return fmt::format("({} > {} ? {} : {})", operand(0), operand(1), operand(2), operand(3));
    if (name.size() == 1) return fmt::format("({} {} {})", operand(0), name, operand(1));
    return fmt::format("{}({}{})", name, operand(0), operands.size() > 1 ? ", " + operand(1) : "");
  }
};

RandomTerm random_formula_term(Random& random, int depth, bool with_sum) {
  if (depth == 0 || random.one_in(8))
    return {random.pick(Names{"x", "x", "y", "g", with_sum ? "s" : "x", with_sum ? "s" : "y", "0.3", "n"})};
  const Names binary{"+", "+", "-", "-", "*", "*", "*", "/", "min", "max"};
  const Names unary{"exp", "expm1", "log",   "log1p", "tanh",  "erf",  "sin",
                    "cos", "sqrt",  "rsqrt", "abs",   "round", "floor"};
  const std::size_t count = random.one_in(16) ? 4 : random.one_in(3) ? 1 : 2;
  RandomTerm term{count == 4 ? "?" : random.pick(count == 1 ? unary : binary)};
  while (term.operands.size() < count)
    term.operands.push_back(random_formula_term(random, depth - 1, with_sum));
  return term;
}

// s[r] is a reduction over a row, and dst[r, i] may use it.
struct RandomFormula {
  explicit RandomFormula(Random& random)
      : reduction(random.pick(Names{"sum", "sum", "sum", "max_over"})),
        body(random_formula_term(random, 2, false)),
        result{"*", {random_formula_term(random, 3, true), {"x"}}} {}

  Names statements() const {
    return {fmt::format("s[r < rows] = {}(j < n, {})", reduction, body.text("j")),
            "dst[r, i] = " + result.text("i")};
  }

  std::string reduction;
  RandomTerm body;
  RandomTerm result;
};

enum class Order : std::uint8_t {
  as_written,
  backwards_and_fused,
  tree_and_regrouped,
  lanes_and_reciprocals
};

// Every step is rounded to `type`.
class RoundedKernel {
 public:
  RoundedKernel(const RandomFormula& formula, const TestVector& test, DType type, Order order)
      : formula_(formula),
        inputs_(test.tensors().inputs),
        n_(test.resolved.c.shape[1]),
        type_(type),
        order_(order) {}

  // A failure of the tests on all elements together counts as one more.
  std::int64_t count_wrong(const Expected& expected) {
    Tensor actual(expected.dtype, expected.size());
    for (row_ = 0; row_ * n_ < expected.size(); ++row_) {
      sum_ = reduced(0, n_, 1);
      for (column_ = 0; column_ < n_; ++column_) actual.set(row_ * n_ + column_, value(formula_.result));
    }
    const Comparison found = compare(actual.bytes.data(), actual.size(), expected);
    return found.wrong + (found.statistics.sides != 0 || found.statistics.variance > 1 ? 1 : 0);
  }

 private:
  double rounded(double exact) const { return nearest(exact, type_); }

  double reduced(std::int64_t begin, std::int64_t end, std::int64_t step) {
    const auto joined = [&](double one, double other) {
      return formula_.reduction == "sum" ? rounded(one + other) : std::max(one, other);
    };
    if (begin + step >= end) {
      column_ = begin;
      return value(formula_.body);
    }
    if (order_ == Order::tree_and_regrouped)
      return joined(reduced(begin, (begin + end) / 2, 1), reduced((begin + end) / 2, end, 1));
    if (order_ == Order::lanes_and_reciprocals && step < 4)
      return joined(reduced(begin, end, 2 * step), reduced(begin + step, end, 2 * step));
    return order_ == Order::backwards_and_fused
               ? joined(reduced(begin, begin + 1, 1), reduced(begin + step, end, step))
               : joined(reduced(begin, begin + (end - begin - 1) / step * step, step),
                        reduced(begin + (end - begin - 1) / step * step, end, step));
  }

  double leaf(const std::string& name) const {
    if (name == "x" || name == "y") return rounded(inputs_[name == "x" ? 0 : 1][row_ * n_ + column_]);
    return rounded(name == "g"   ? inputs_[2][column_]
                   : name == "s" ? sum_
                   : name == "n" ? static_cast<double>(n_)
                                 : 0.3);
  }

  // The other ways in which kernels compute a step.
  std::optional<double> rewritten(const RandomTerm& term) {
    const RandomTerm& first = term.operands.front();
    const auto inner = [&](std::size_t position) { return value(first.operands[position]); };
    const auto last = [&] { return value(term.operands.back()); };
    if (order_ == Order::backwards_and_fused && term.name == "+" && first.name == "*")
      return rounded(inner(0) * inner(1) + last());
    if (order_ == Order::tree_and_regrouped && term.name == "+" && first.name == "+")
      return rounded(inner(0) + rounded(inner(1) + last()));
    if (order_ == Order::tree_and_regrouped && term.name == "-" && first.name == "-")
      return rounded(inner(0) - rounded(inner(1) + last()));
    if (order_ != Order::lanes_and_reciprocals) return std::nullopt;
    if (term.name == "/") return rounded(value(first) * rounded(1 / last()));
    if (term.name == "rsqrt") return rounded(1 / rounded(std::sqrt(last())));
    if (term.name == "exp") return rounded(std::exp2(rounded(last() * rounded(std::numbers::log2e))));
    return std::nullopt;
  }

  double value(const RandomTerm& term) {
    if (term.operands.empty()) return leaf(term.name);
    if (term.name == "?")
      return value(term.operands[value(term.operands[0]) > value(term.operands[1]) ? 2 : 3]);
    if (const std::optional<double> other = rewritten(term)) return *other;
    const double x = value(term.operands[0]);
    if (term.name == "round" && order_ != Order::as_written) return std::nearbyint(x);
    return rounded(operation_named(term.name, term.operands.size())
                       .apply(x, term.operands.size() > 1 ? value(term.operands[1]) : 0));
  }

  const RandomFormula& formula_;
  const Inputs& inputs_;
  std::int64_t n_;
  DType type_;
  Order order_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
  double sum_ = 0;
};

// `working` is the type in which a right kernel computes, and `lower` the next below it.
void check_random_formulas(const char* storage, DType working, DType lower, const Allowances& allowances) {
  const char* stated = std::getenv("FUSELAB_RANDOM_FORMULAS");
  const std::int64_t count = stated != nullptr ? std::stoll(stated) : 40;
  std::int64_t checked = 0;
  std::int64_t caught = 0;
  for (std::int64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const RandomFormula formula(random);
    const FormulaCase c(
        row_operator(formula.statements()),
        fmt::format(R"("rows": 3, "n": {}, "dtype": "{}")",
                    seed % 8 == 7 && working == DType::f32 ? 300 : random.pick(Shape{3, 7, 19}), storage));
    Evidence evidence;
    bool lower_fails = false;
    // A formula that divides by a constant zero has no precision to lose.
    bool is_finite = false;
    for (const InputKind kind : input_kinds(c.c)) {
      const TestVector test = c.test_vector(kind, allowances, seed);
      const Expected& expected = test.tensors().outputs[0];
      evidence.merge(Evidence(test));
      is_finite |= std::ranges::any_of(expected.value, [](double value) { return std::isnormal(value); });
      for (const Order order : {Order::as_written, Order::backwards_and_fused, Order::tree_and_regrouped,
                                Order::lanes_and_reciprocals}) {
        EXPECT_EQ(RoundedKernel(formula, test, working, order).count_wrong(expected), 0)
            << "seed " << seed << ", order " << static_cast<int>(order) << ", " << name_of(kind) << ": "
            << join(formula.statements(), "; ");
      }
      lower_fails |= RoundedKernel(formula, test, lower, Order::as_written).count_wrong(expected) > 0;
    }
    if (evidence.emptiness() || !is_finite) continue;
    ++checked;
    caught += lower_fails ? 1 : 0;
    if (!lower_fails)
      testing::Test::RecordProperty(fmt::format("uncaught_{}", seed), join(formula.statements(), "; "));
  }
  testing::Test::RecordProperty("checked", std::to_string(checked));
  testing::Test::RecordProperty("caught", std::to_string(caught));
  EXPECT_GE(checked, count * 3 / 4);
  // With few inexact steps, half precision costs no more than the rounding of an f16 output.
  EXPECT_GE(caught, std::string_view(storage) == "f32" ? checked : checked / 2);
}

TEST(RandomFormulas, PassInFloatAndFailInHalf) { check_random_formulas("f32", DType::f32, DType::f16, {}); }

TEST(RandomFormulas, StoredInHalfPassInFloatAndFailInHalf) {
  check_random_formulas("f16", DType::f32, DType::f16, {});
}

TEST(RandomFormulas, PassInHalfWhereAllowedAndFailInBfloat) {
  check_random_formulas("f16", DType::f16, DType::bf16, in_half());
}

TEST(RandomFormulas, DamagedTextIsReadOrRefused) {
  std::int64_t refused = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    Names statements = RandomFormula(random).statements();
    std::string& text = statements[random.whole(0, 1)];
    text.replace(random.whole(0, std::ssize(text) - 1), random.whole(0, 2),
                 random.pick(Names{"", "[", "]", ",", "(", "<", "s", "i", "1", "=", "sum("}));
    const std::string message =
        complaint([&] { FormulaCase(row_operator(statements), R"("rows": 2, "n": 2)"); });
    refused += message.empty() ? 0 : 1;
    EXPECT_TRUE(message.empty() || message.starts_with("mine.json: $.")) << message;
  }
  EXPECT_GT(refused, 150);
}

}  // namespace
}  // namespace fuselab
