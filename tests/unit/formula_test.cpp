#include <gmock/gmock.h>

#include <numeric>

#include "formula_helpers.h"
#include "harness/gate/probe.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kTwoByThree = R"("rows": 2, "n": 3)";

std::string refusal_of(const std::string& members, const std::string& case_members = kTwoByThree) {
  return complaint([&] { FormulaCase(members, case_members).test_vector(InputKind::ordinary).tensors(); });
}

Expected first_output(const FormulaCase& formula, const std::vector<List>& inputs) {
  return evaluate(formula.c, inputs).front();
}

// For one row, with y = 0 and g = 1.
Expected of_row(const Names& statements, const List& x) {
  const FormulaCase formula(row_operator(statements), R"("rows": 1, "n": )" + std::to_string(x.size()));
  return first_output(formula, {x, List(x.size(), 0), List(x.size(), 1)});
}

TEST(OperatorFile, NamesTheStatementAndTheColumn) {
  const std::vector<std::pair<Names, const char*>> rows{
      {{"dst[r, i] = x[r, i] * epsilom"},
       "$.formula[0]: column 23: unknown name 'epsilom'; did you mean 'epsilon'?"},
      {{"dst[r, i] = z[r, i]"}, "column 13: unknown tensor 'z'"},
      {{"dst[r, i] = summ(j < n, 1)"}, "column 13: unknown function 'summ'; did you mean 'sum'?"},
      {{"dst[r, i] = x[r]"}, "column 13: x takes 2 indices, not 1"},
      {{"dst[r, i] = 2 * g"}, "column 17: g takes 1 index, not 0"},
      {{"dst[r] = 1"}, "column 1: dst takes 2 indices, not 1"},
      {{"dst[r, i] = x[r][i]"}, "column 17: indices share one pair of brackets"},
      {{"t[r < rows] = 1"}, "$.outputs.dst: no statement of the formula fills the output dst"},
      {{"dst[r, i] = t[r]", "t[r < rows] = 1"},
       "$.formula[0]: column 13: t is used before the statement that defines it"},
      {{"dst[r, i] = dst[r, i]"}, "column 13: dst is used before"},
      {{"dst[r, i] = 1", "dst[r, i] = 2"}, "$.formula[1]: column 1: an earlier statement fills dst already"},
      {{"x[r, i] = 1"}, "column 1: x is an input"},
      {{"t[r] = 1"}, "column 4: only an output has its extents from its shape"},
      {{"dst[r, i] = sum(i < n, 1)"}, "column 17: the index i is in use already"},
      {{"dst[r, i] = sum(j < n, 1) + j"}, "column 29: unknown name 'j'"},
      {{"dst[r, i] = sum(x[r, i])"}, "column 17: expected INDEX < EXTENT"},
      {{"dst[r, n] = x[r, n] / n"}, "column 23: n may be the index or the operator's own name"},
      {{"dst[r, i] = x[r, i]^2"}, "column 20: a power is written pow(x, y)"},
      {{"dst[r, i] = x[r, i / 2]"}, "column 18: this index of x is 0.5, which is not whole"},
      {{"dst[r, i] = sum(j < (i == 1 ? 1e15 : 1), 1)"},
       "column 21: this extent is 1000000000000000, and the reduction is too long"},
      {{"dst[r, i] = sum(j < n / 4, 1)"}, "column 21: this extent is 1.5, which is not whole"},
      {{"dst[r, i < n + 1] = 1"}, "column 12: this extent is 7, but the shape of dst has 6"},
      {{"dst[r, i] = " + std::string(201, '(') + "1"}, "nested more than 200 deep"},
      {Names(65, "t = 1"), "at most 64 statements"}};
  for (const auto& [statements, wanted] : rows)
    EXPECT_THAT(refusal_of(row_operator(statements)), AllOf(HasSubstr("mine.json"), HasSubstr(wanted)));
}

TEST(OperatorFile, GivesTheCaseOfAnIndexOutOfRange) {
  EXPECT_THAT(refusal_of(row_operator({"dst[r, i] = x[r, i + 1]"})),
              AllOf(HasSubstr("column 18: this index of x is 6, which is out of the range 0 to 5"),
                    HasSubstr(R"("rows":2,"n":6)")));
  // Only the config's own case is long enough to show this one.
  EXPECT_THAT(refusal_of(row_operator({"dst[r, i] = x[r, i < 999 ? i : i + 1]"}), R"("rows": 1, "n": 1000)"),
              AllOf(HasSubstr("is 1000, which is out of the range 0 to 999"), HasSubstr(R"("n":1000)")));
  EXPECT_EQ(refusal_of(row_operator({"dst[r, i] = i + 1 < n ? x[r, i + 1] : 0"})), "");
}

TEST(OperatorFile, RefusesBadKeysAndCases) {
  const std::string copy = R"("inputs": {"x": ["n"]}, "outputs": {"y": ["n"]}, "formula": "y[i] = x[i]")";
  const std::vector<std::array<std::string, 3>> rows{
      {R"("axes": ["n", "N"], )" + copy, R"("n": 1)", "'N' is an axis or a field already"},
      {R"("axes": ["n", "range"], )" + copy, R"("n": 1)", "'range' already means something"},
      {R"("axes": ["n"], "fields": {"mode": ["a", "n"]}, )" + copy, R"("n": 1)",
       "'n' already means something"},
      {R"("axes": ["n"], "requires": ["n % 32 == 0"], )" + copy, R"("n": 33)",
       "$.n: mine requires n % 32 == 0"},
      {R"("axes": ["n"], )" + copy, R"("dtype": "f32")", "'n' is missing"},
      {R"("axes": ["n"], )" + copy, R"("n": 0)", "$.n"},
      {R"("axes": ["n"], )" + copy, R"("n": 4, "activation": "relu")", "mine takes no activation"},
      {R"("axes": ["n"], "forms": [["y[i] = 2 * x[i]"]], )" + copy, R"("n": 4)",
       "a form must have the formula's value"},
      {R"("axes": ["n"], "forms": [["t = 2"]], )" + copy, R"("n": 4)", "a form must end with an output"}};
  for (const auto& [members, c, wanted] : rows) EXPECT_THAT(refusal_of(members, c), HasSubstr(wanted));
  EXPECT_THAT(
      refusal_of(row_operator({"dst[r, i] = sum(j < n, x[r, j] * y[r, i])"}), R"("rows": 1000, "n": 100000)"),
      HasSubstr("1e+13 terms to evaluate, and the limit is 1e+11"));
}

TEST(Formula, ComputesWhatItSays) {
  const List x{3, 1, 2};
  EXPECT_THAT(of_row({"dst[r, i] = sum(j < i + 1, x[r, j])"}, x).value, ElementsAre(3, 4, 6));
  EXPECT_THAT(of_row({"dst[r, i] = sum(j < n, k < j, x[r, j] * x[r, k])"}, x).value, Each(11));
  EXPECT_THAT(of_row({"dst[r, i] = sum(j < n, j < i ? 10 : 1)"}, x).value, ElementsAre(3, 12, 21));
  EXPECT_THAT(of_row({"dst[r, i] = max_over(j < i, x[r, j])"}, x).value, ElementsAre(-kInfinity, 3, 3));
  EXPECT_THAT(
      of_row({"least = min_over(r < rows, j < n, x[r, j])", "dst[r, i] = x[r, i] == least ? i : -1"}, x)
          .value,
      ElementsAre(-1, 1, -1));
  EXPECT_THAT(of_row({"DST[Rows, N] = X[Rows, n - 1 - N] + G[floor(N / 2)]"}, x).value, ElementsAre(3, 2, 4));
  // A long row crosses the interpreter's runs, and a large one its threads.
  List many(300001);
  std::iota(many.begin(), many.end(), 0);
  const List reversed = of_row({"dst[r, i] = x[r, n - 1 - i] + sum(j < n, 1) - n"}, many).value;
  EXPECT_TRUE(std::equal(many.rbegin(), many.rend(), reversed.begin()));
}

TEST(Formula, PassesBothOutcomesOnlyAtAnEdge) {
  const Expected rounded = of_row({"dst[r, i] = round(x[r, i] * 0.1)"}, {25, 24, 25.001});
  EXPECT_TRUE(rounded.accepts(0, 2) && rounded.accepts(0, 3));
  EXPECT_FALSE(rounded.accepts(1, 3) || rounded.accepts(2, 2));
  const Expected chosen = of_row({"dst[r, i] = x[r, i] * 0.1 > 0.3 ? 7 : 5"}, {3, 3.001, 2.999});
  EXPECT_TRUE(chosen.accepts(0, 5) && chosen.accepts(0, 7));
  EXPECT_FALSE(chosen.accepts(1, 5) || chosen.accepts(2, 7));
  // Indices and stored values have no error, so their comparisons have no such edge.
  EXPECT_THAT(of_row({"dst[r, i] = i + 1 >= n / 2 && x[r, i] >= 0 ? 1 : 0"}, {0, 0, 0, 0}).bound, Each(0));
}

TEST(Formula, AllowsARoundingOnlyWhereItIsStated) {
  const double x = 1 + 0x1p-12;
  EXPECT_FALSE(of_row({"dst[r, i] = 3 * x[r, i]"}, {x}).accepts(0, 3));
  EXPECT_TRUE(of_row({"dst[r, i] = 3 * f16(x[r, i])"}, {x}).accepts(0, 3));
  EXPECT_FALSE(of_row({"dst[r, i] = 3 * f16(x[r, i])"}, {1 + 0x1p-8}).accepts(0, 3));
  EXPECT_TRUE(of_row({"dst[r, i] = 3 * bf16(x[r, i])"}, {1 + 0x1p-8}).accepts(0, 3));
}

TEST(Formula, AFormWidensTheBoundToItsOwn) {
  const std::string plain = row_operator({"dst[r, i] = x[r, i]"});
  const auto bound = [](const std::string& members) {
    return first_output({members, R"("rows": 1, "n": 1)"}, {{1}, {0}, {1}}).bound[0];
  };
  EXPECT_EQ(bound(plain), 0);
  EXPECT_GT(bound(plain + R"(, "forms": [["dst[r, i] = x[r, i] + 4096.5 - 4096.5"]])"), 0x1p-12);
}

TEST(Formula, AnAccumulatorMayStartAtWhatIsAddedToItsSum) {
  // Each of these terms is lost when it is added to 1.
  const List x(1000, 0x1p-25);
  const auto accepts_one = [&](const Names& statements) { return of_row(statements, x).accepts(0, 1); };
  EXPECT_TRUE(accepts_one({"dst[r, i] = g[i] + sum(j < n, x[r, j] * g[i])"}));
  EXPECT_TRUE(accepts_one(
      {"t[r < rows, i < n] = sum(j < n, x[r, j] * g[i])", "dst[r, i] = 2 * t[r, i] / 3 + y[r, i] + g[i]"}));
  EXPECT_TRUE(accepts_one(
      {"dst[r, i] = sum(b < floor(n / 500), g[b] * sum(j < 500, b + j == 0 ? g[i] : x[r, j + b] * g[i]))"}));
  // A sum that a whole row shares is finished first.
  EXPECT_FALSE(accepts_one({"dst[r, i] = g[i] + sum(j < n, x[r, j])"}));
}

TEST(Formula, KeepsIntegersExact) {
  const FormulaCase dot(
      R"("axes": ["n"], "inputs": {"p": {"shape": ["n"], "dtype": "s8"}, "q": {"shape": ["n"], "dtype": "s8"}},
                           "outputs": {"dot": {"shape": [], "dtype": "s32"}}, "formula": ["dot = sum(i < n, p[i] * q[i]) + 1"])",
      R"("n": 4096)");
  const Expected expected = first_output(dot, {List(4096, 127), List(4096, 127)});
  EXPECT_EQ(expected.value[0], 4096 * 127 * 127 + 1);
  EXPECT_EQ(expected.bound[0], 0);
  // So are small integers in floats, unless the formula divides, and a kernel may then divide first.
  const auto bounds = [](const std::string& statement) {
    return FormulaCase(row_operator({statement}), R"("rows": 2, "n": 4100)")
        .test_vector(InputKind::small_integers)
        .tensors()
        .outputs[0]
        .bound;
  };
  EXPECT_THAT(bounds("dst[r, i] = sum(j < n, x[r, j] * y[r, j])"), Each(0));
  EXPECT_THAT(bounds("dst[r, i] = sum(j < n, x[r, j] * y[r, j]) / n"), Each(testing::Gt(0)));
}

double share_without_bound(const FormulaCase& formula, const Allowances& allowances = {}) {
  double unbounded = 0;
  double all = 0;
  for (const InputKind kind : input_kinds(formula.c)) {
    const Expected expected = formula.test_vector(kind, allowances).tensors().outputs[0];
    for (std::int64_t index = 0; index < expected.size(); ++index, ++all)
      unbounded += expected.bound[index] == kInfinity ||
                           std::abs(expected.value[index]) > traits(expected.dtype).highest
                       ? 1
                       : 0;
  }
  return unbounded / all;
}

TEST(FormulaInputs, StayWhereTheFormulaIsDefined) {
  for (const char* value :
       {"log(x[r, i])", "log(-x[r, i]) / y[r, i]", "sqrt(1 - x[r, i] * x[r, i])", "exp(x[r, i] * g[i])",
        "log(x[r, i] + sqrt(x[r, i] * x[r, i] - 1))", "pow(x[r, i], y[r, i])", "log1p(x[r, i])",
        "x[r, i] * y[r, i] * g[i]", "sum(j < n, x[r, j] * x[r, j])"}) {
    for (const char* type : {"f32", "f16"}) {
      const FormulaCase formula(row_operator({std::string("dst[r, i] = ") + value}),
                                std::string(R"("rows": 8, "n": 300, "dtype": ")") + type + '"');
      EXPECT_LT(share_without_bound(formula), 0.03) << value << " in " << type;
      EXPECT_LT(share_without_bound(formula, in_half()), 0.05) << value << " in " << type;
    }
  }
}

TEST(FormulaInputs, ReachAsFarAsTheFormulaAllows) {
  const FormulaCase formula(row_operator({"dst[r, i] = exp(x[r, i]) + log(y[r, i])"}),
                            R"("rows": 8, "n": 300)");
  const Inputs inputs = formula.test_vector(InputKind::wide).tensors().inputs;
  const auto [least_x, most_x] = std::ranges::minmax(inputs[0].values());
  const auto [least_y, most_y] = std::ranges::minmax(inputs[1].values());
  EXPECT_LT(least_x, -30000);
  EXPECT_THAT(most_x, AllOf(testing::Gt(32), testing::Lt(88)));
  EXPECT_THAT(least_y, AllOf(testing::Gt(0), testing::Lt(1e-6)));
  EXPECT_GT(most_y, 30000);
}

TEST(FormulaInputs, IndicesStayInsideAndAMaskKeepsAnElement) {
  const FormulaCase formula(R"("axes": ["rows", "n"], "outputs": {"dst": ["rows"]},
      "inputs": {"x": ["n"], "ids": {"shape": ["rows"], "dtype": "s32"}, "mask": {"shape": ["rows", "n"], "range": ["-inf", 0]}},
      "formula": ["dst[r] = max_over(i < n, mask[r, i]) + x[ids[r]]"])",
                            R"("rows": 200, "n": 5, "range": [-1e9, 1e9])");
  for (const InputKind kind : input_kinds(formula.c)) {
    const TestVector test = formula.test_vector(kind);
    EXPECT_EQ(std::ranges::min(test.tensors().inputs[1].values()), 0);
    EXPECT_EQ(std::ranges::max(test.tensors().inputs[1].values()), 4);
  }
  Case open = formula.c;
  open.range.reset();
  const TestVector test = make_test_vector(ResolvedCase(open), {});
  EXPECT_GT(std::ranges::count(test.tensors().inputs[2].values(), -kInfinity), 100);
  EXPECT_THAT(test.tensors().outputs[0].value, Each(testing::Gt(-kInfinity)));
}

TEST(FormulaInputs, ALongSumOfNibblesShowsAnAccumulatorInHalf) {
  const Case c = parse_case(R"({"op": "matmul_q4", "m": 1, "n": 1, "blocks": 1024, "dtype": "f16"})");
  const TestVector test = make_test_vector(ResolvedCase(c), {InputKind::one_sign, in_half()});
  const Inputs& inputs = test.tensors().inputs;
  double in_float = 0;
  double stalled = 0;
  for (std::int64_t term = 0; term < inputs[0].size(); ++term) {
    const double product = inputs[0][term] * inputs[1][term] * inputs[2][term / 32];
    in_float = nearest(in_float + product, DType::f32);
    stalled = nearest(stalled + product, DType::f16);
  }
  EXPECT_TRUE(test.tensors().outputs[0].accepts(0, nearest(in_float, DType::f16)));
  EXPECT_FALSE(test.tensors().outputs[0].accepts(0, stalled));
}

TEST(FormulaProbes, MeetTheOperatorsRequirements) {
  const FormulaCase formula(
      R"("axes": ["heads", "groups", "n"], "requires": ["n % 32 == 0", "heads % groups == 0", "n <= 4096"],
      "inputs": {"x": ["heads", "n"]}, "outputs": {"y": ["groups", "n / 2"]}, "formula": ["y[g, i] = x[g, 2 * i]"])",
      R"("heads": 8, "groups": 2, "n": 96)");
  EXPECT_EQ(axis_values(formula.op->axes(formula.c), &Axis::value), (Shape{8, 2, 3}));
  EXPECT_EQ(resized(formula.c, {1, 1, 1}).value().shape, (Shape{1, 1, 32}));
  EXPECT_EQ(resized(formula.c, {5, 3, 7}).value().shape, (Shape{6, 3, 224}));
  EXPECT_EQ(resized(formula.c, {1, 1, 4100}).value().shape, (Shape{1, 1, 4096}));
}

}  // namespace
}  // namespace fuselab
