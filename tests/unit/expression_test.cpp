#include "harness/spec/expression.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/support/process.h"
#include "helpers.h"
#include "reference/common/random.h"

namespace fuselab {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

const Names kVariables{"x", "y", "z", "nan"};
constexpr std::array<double, 4> kVariableValues{7, -2.5, 0, kNaN};

Expression parsed(const std::string& text) { return {text, "here", Scope(kVariables)}; }
double variable_value(const Symbol& symbol) { return kVariableValues.at(symbol.index); }
std::string variable_name(const Symbol& symbol) { return kVariables.at(symbol.index); }
double evaluated(const std::string& text) { return parsed(text).evaluate(variable_value); }
std::string refusal(const std::string& text) {
  return complaint([&] { parsed(text); });
}

// Tells 0 from -0, and takes all NaNs alike.
std::string exactly(double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); }

Term random_term(Random& random, int depth) {
  if (depth == 0 || random.one_in(6)) {
    if (random.one_in(2))
      return {.symbol = {Symbol::Kind::variable, static_cast<std::size_t>(random.whole(0, 3))}};
    return {.symbol = {.value = random.pick(List{0, -0.0, 1, 2, 3, -4, 0.1, 1e22, 1e-9, kInfinity, kNaN})}};
  }
  Term term{&all_operations()[random.whole(0, std::ssize(all_operations()) - 1)]};
  while (term.operands.size() < term.operation->operands)
    term.operands.push_back(random_term(random, depth - 1));
  return term;
}

TEST(Parser, KeepsTheValuesOfTheFirstRelease) {
  const std::vector<std::pair<const char*, double>> rows{{"2 == 2 < 2", 1},
                                                         {"0 == 1 < 0", 0},
                                                         {"3 > 2 > 1", 0},
                                                         {"8 / -2 * 2", -8},
                                                         {"8 % -3 * 2", 4},
                                                         {"-7 % 4", -3},
                                                         {"8 - 2 - 1", 5},
                                                         {"- + -!z", 1},
                                                         {"1--1", 2},
                                                         {"0 ? 2 : 3 + 4", 7},
                                                         {"1 ? 0 ? 1 : 2 : 3", 2},
                                                         {"1 || 0 ? 5 : 6", 5},
                                                         {"0.5 && 2", 1},
                                                         {"MAX(1, X, 3)", 7},
                                                         {"min(3)", 3},
                                                         {"min(4, 3, 2, 5)", 2},
                                                         {".5 + 5. + 0X1p3 + 1E+1", 23.5},
                                                         {"010", 10},
                                                         {"1e999", kInfinity},
                                                         {"\t1\r\n+ 1 ", 2},
                                                         {"nan ? 1 : 2", 1},
                                                         {"nan && 1", 1},
                                                         {"!nan", 0},
                                                         {"min(nan, 1)", kNaN},
                                                         {"max(1, nan)", 1}};
  for (const auto& [text, wanted] : rows) EXPECT_EQ(exactly(evaluated(text)), exactly(wanted)) << text;
}

TEST(Parser, EvaluatesOnlyWhatItNeeds) {
  std::string asked;
  parsed("(z && x) + (y || x) + (z ? x : y)").evaluate([&](const Symbol& symbol) {
    asked += variable_name(symbol);
    return variable_value(symbol);
  });
  EXPECT_EQ(asked, "zyzy");
}

TEST(Parser, PointsAtTheColumn) {
  EXPECT_EQ(refusal("x +\t* y"), "here: column 5: expected a number, a name or '('\n  x + * y\n      ^");
  const std::vector<std::pair<const char*, const char*>> rows{
      {"1 + nam", "column 5: unknown name 'nam'; did you mean 'nan'?"},
      {"2 * flor(x)", "column 5: unknown function 'flor'; did you mean 'floor'?"},
      {"1 + ceil_div(x)", "column 5: ceil_div takes 2 arguments"},
      {"(x + 1", "column 7: expected ')', but the expression ends"},
      {"x ? 1", "column 6: expected ':'"},
      {"x = 1", "column 3: expected an operator"},
      {"x\u00a0+ 1", "column 2: this character is not ASCII"},
      {"inf", "column 1: unknown name"},
      {"min()", "column 5: expected a number"}};
  for (const auto& [text, wanted] : rows) EXPECT_THAT(refusal(text), HasSubstr(wanted));
  EXPECT_THAT(refusal(std::string(300, ' ') + "$"), EndsWith("$\n  " + std::string(50, ' ') + "^"));
}

TEST(Parser, HasLimitsOnLengthAndNesting) {
  std::string sum = "1";
  while (sum.size() + 2 <= kLongestExpression) sum += "+1";
  EXPECT_EQ(evaluated(sum), 2000);
  EXPECT_EQ(parsed(sum).tree().print({}), sum);
  EXPECT_THAT(refusal(sum + "+1"), HasSubstr("at most 4000 characters"));
  EXPECT_EQ(evaluated(std::string(200, '(') + "x" + std::string(200, ')')), 7);
  for (const char opener : {'(', '-'})
    EXPECT_THAT(refusal(std::string(201, opener) + "x"), HasSubstr("nested more than 200 deep"));
}

TEST(Printer, ItsTextReadsBackWithTheSameValue) {
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    const Term term = random_term(random, 4);
    const std::string text = term.print(variable_name);
    ASSERT_EQ(exactly(evaluated(text)), exactly(term.evaluate(variable_value))) << text;
  }
}

TEST(Printer, ItsCodeCompilesAndAgrees) {
  Random random(2);
  std::string code = fmt::format("#include <math.h>\n#include <stdio.h>\n{}", kCFunctions);
  code += "int main(void) {\nvolatile double v[] = {7, -2.5, 0, NAN};\n";
  std::vector<Term> terms;
  while (terms.size() < 500) {
    code += fmt::format("printf(\"%a\\n\", {});\n",
                        terms.emplace_back(random_term(random, 3)).print_c([](const Symbol& symbol) {
                          return fmt::format("v[{}]", symbol.index);
                        }));
  }
  const TemporaryFolder folder;
  const Path source = folder.path() / "terms.c";
  const Path program = folder.path() / "terms";
  write_file(source, code + "}\n", false);
  for (const Names& language : {Names{"c", "-std=c99"}, Names{"c++", "-std=c++11"}}) {
    const Finished built = run_program({{"c++", "-x", language[0], language[1], "-Wall", "-Wextra", "-Werror",
                                         "-fno-builtin", "-ffp-contract=off", source, "-o", program, "-lm"}},
                                       120);
    ASSERT_EQ(built.status, 0) << built.output;
    const Names lines = split_lines(run_program({{program}}, 60).output);
    ASSERT_EQ(lines.size(), terms.size());
    for (std::size_t index = 0; index < terms.size(); ++index) {
      EXPECT_EQ(exactly(std::strtod(lines[index].c_str(), nullptr)),
                exactly(terms[index].evaluate(variable_value)))
          << terms[index].print(variable_name);
    }
  }
}

}  // namespace
}  // namespace fuselab
