#include "harness/spec/formula/statement_parser.h"

#include <utility>

#include <fmt/format.h>

#include "harness/spec/expression_parser.h"
#include "harness/spec/formula/hoisting.h"

namespace fuselab {
namespace {

constexpr std::array kFormulaFunctions{&kSum, &kMaxOver, &kMinOver, &kActivation, &kToHalf, &kToBfloat};

struct FormulaNames {
  const Scope& scope;
  const Names& variables;
  // The inputs and what earlier statements have filled.
  std::map<std::string, std::size_t> arrays{};
  // What any statement fills.
  Names targets{};
};

std::string indices_text(std::size_t count) {
  return fmt::format("{} {}", count, count == 1 ? "index" : "indices");
}

class StatementParser final : public ExpressionParser {
 public:
  StatementParser(const JsonNode& node, const FormulaNames& names, const Definition& definition)
      : ExpressionParser(node.text(), node.place(), names.scope), names_(names), definition_(definition) {}

  std::string target() const { return next_word(); }

  Statement parse_statement(bool in_form) {
    Statement statement{.name = target(), .loops = {}, .value = {}, .in_form = in_form};
    const std::size_t start = column();
    if (!is_identifier(statement.name)) fail_expected("a statement, such as dst[i] = 2 * src[i]");
    statement.output = output_named(statement.name, in_form);
    const std::vector<Expression>* shape =
        statement.output ? &definition_.tensors[*statement.output].shape : nullptr;
    advance(statement.name.size());
    if (take("[") && !take("]")) {
      do {
        const std::size_t dimension = statement.loops.size();
        if (shape != nullptr && dimension == shape->size())
          fail_rank(start, statement.name, dimension, "more");
        statement.loops.push_back(parse_loop(shape != nullptr ? &(*shape)[dimension].tree() : nullptr, true));
      } while (take(","));
      expect("]");
    }
    if (shape != nullptr && statement.loops.size() != shape->size())
      fail_rank(start, statement.name, shape->size(), std::to_string(statement.loops.size()));
    if (rest().starts_with("==")) fail_expected("one '='");
    expect("=");
    statement.value = parse();
    statement.index_names = index_names_;
    return statement;
  }

 private:
  [[noreturn]] void fail_rank(std::size_t start, const std::string& name, std::size_t rank,
                              std::string_view given) const {
    fail_at(start, fmt::format("{} takes {}, not {}", name, indices_text(rank), given));
  }

  std::optional<std::size_t> output_named(const std::string& name, bool in_form) const {
    const auto tensor = std::ranges::find(definition_.info.tensors, to_lower(name), &TensorName::name);
    const bool is_tensor = tensor != definition_.info.tensors.end();
    if (is_tensor && tensor->role != Role::output)
      fail(fmt::format("{} is an input, which no statement may fill", name));
    if (!in_form && names_.arrays.contains(is_tensor ? tensor->name : name))
      fail(fmt::format("an earlier statement fills {} already", name));
    if (!is_followed_by(name, "[") && contains(names_.variables, name))
      fail(fmt::format("'{}' already means something in expressions", name));
    return is_tensor ? std::optional<std::size_t>(tensor - definition_.info.tensors.begin()) : std::nullopt;
  }

  // `known` is the extent that an output's shape gives.
  Loop parse_loop(const Term* known, bool is_dimension) {
    const std::string name = next_word();
    if (!is_identifier(name)) fail_expected("the name of an index");
    if (in_scope_.contains(name)) fail(fmt::format("the index {} is in use already", name));
    if (index_names_.size() == kMostIndices)
      fail(fmt::format("a statement has at most {} indices", kMostIndices));
    advance(name.size());
    Loop loop{index_names_.size(), known != nullptr ? *known : Term{}};
    index_names_.push_back(name);
    if (rest().starts_with("<=")) fail("an index runs from 0 up to its extent, so write INDEX < EXTENT");
    if (take("<")) {
      const std::size_t start = column();
      // An earlier dimension may have the name of the axis that is meant here.
      const auto outer = std::exchange(in_scope_, is_dimension ? decltype(in_scope_){} : in_scope_);
      loop.extent = parse_nested();
      loop.extent.column = start;
      in_scope_ = outer;
      if (is_dimension && reads_arrays(loop.extent))
        fail_at(start, "a dimension's extent cannot depend on a tensor");
    } else if (known == nullptr) {
      fail(fmt::format("only an output has its extents from its shape, so write {} < EXTENT", name));
    }
    in_scope_.emplace(name, loop.index);
    return loop;
  }

  // `sum(i < n, j < m, body)` is a sum of sums.
  Term parse_loops(const Operation& reduction) {
    const std::string name = next_word();
    Loop loop = parse_loop(nullptr, false);
    expect(",");
    Term body = starts_loop() ? parse_loops(reduction) : parse_nested();
    in_scope_.erase(name);
    return {&reduction,
            {},
            {{.symbol = {Symbol::Kind::index, loop.index}}, std::move(loop.extent), std::move(body)}};
  }

  // A body may start with a comparison too, but no comma follows it.
  bool starts_loop() const {
    if (!is_identifier(next_word()) || !is_followed_by(next_word(), "<")) return false;
    int depth = 0;
    for (const char character : rest()) {
      depth += character == '(' || character == '[' ? 1 : character == ')' || character == ']' ? -1 : 0;
      if (depth < 0) break;
      if (depth == 0 && character == ',') return true;
    }
    return false;
  }

  Term parse_function(const Operation& function) {
    if (!is_reduction(&function)) return parse_call(function);
    advance(function.name.size());
    expect("(");
    if (!is_followed_by(next_word(), "<")) fail_expected("INDEX < EXTENT");
    Term term = parse_loops(function);
    expect(")");
    return term;
  }

  std::optional<std::size_t> find_array(const std::string& name) const {
    // Tensors have any letter case, like all that a config can name.
    for (const std::string& spelling : {name, to_lower(name)}) {
      if (const auto found = names_.arrays.find(spelling); found != names_.arrays.end()) return found->second;
      if (contains(names_.targets, spelling))
        fail(fmt::format("{} is used before the statement that defines it has ended", name));
    }
    return std::nullopt;
  }

  Term parse_element(const std::string& name, std::size_t array) {
    Term element{&kElement, {}, {{.symbol = {Symbol::Kind::array, array}}}, column()};
    advance(name.size());
    if (take("[") && !take("]")) {
      ++brackets_;
      do {
        const std::size_t start = column();
        element.operands.push_back(parse_nested());
        element.operands.back().column = start;
      } while (take(","));
      --brackets_;
      expect("]");
    }
    if (rest().starts_with('[')) fail("indices share one pair of brackets, as in src[i, j]");
    const std::size_t rank = array < definition_.tensors.size()
                                 ? definition_.tensors[array].shape.size()
                                 : definition_.statement_of(array).loops.size();
    if (element.operands.size() != rank + 1)
      fail_rank(element.column, name, rank, std::to_string(element.operands.size() - 1));
    return element;
  }

  Term parse_word(const std::string& word) override {
    if (is_followed_by(word, "(")) {
      const auto* function = std::ranges::find(kFormulaFunctions, to_lower(word), &Operation::name);
      return function != kFormulaFunctions.end() ? parse_function(**function)
                                                 : ExpressionParser::parse_word(word);
    }
    const bool is_indexed = is_followed_by(word, "[");
    if (const auto index = in_scope_.find(word); index != in_scope_.end() && !is_indexed) {
      if (brackets_ == 0 && contains(names_.variables, word))
        fail(fmt::format("{} may be the index or the operator's own name here, so rename the index", word));
      advance(word.size());
      return {.symbol = {Symbol::Kind::index, index->second}};
    }
    const bool is_variable = names_.scope.find(word) || names_.scope.find_let(word) != nullptr;
    if (is_indexed || !is_variable || (names_.arrays.contains(word) && !contains(names_.variables, word))) {
      if (const std::optional<std::size_t> array = find_array(word)) return parse_element(word, *array);
    }
    if (is_indexed) fail(unknown_name("tensor", word, array_names()));
    return ExpressionParser::parse_word(word);
  }

  Names array_names() const {
    Names all;
    for (const auto& [name, array] : names_.arrays) all.push_back(name);
    return all;
  }

  Names known_names() const override {
    Names all = array_names();
    for (const auto& [name, index] : in_scope_) all.push_back(name);
    all.insert(all.end(), names_.variables.begin(), names_.variables.end());
    return all;
  }

  Names known_functions() const override {
    Names all = ExpressionParser::known_functions();
    for (const Operation* function : kFormulaFunctions) all.emplace_back(function->name);
    return all;
  }

  const FormulaNames& names_;
  const Definition& definition_;
  std::map<std::string, std::size_t> in_scope_;
  Names index_names_;
  int brackets_ = 0;
};

// A form may use the formula's intermediates, and may define their names anew.
void read_formula(const JsonNode& list, bool is_form, FormulaNames& names, Definition& definition) {
  const std::vector<JsonNode> nodes = list.one_or_many();
  if (nodes.size() + definition.statements.size() > kMostStatements)
    list.fail(fmt::format("an operator has at most {} statements, with those of its forms", kMostStatements));
  for (const JsonNode& node : nodes)
    names.targets.push_back(StatementParser(node, names, definition).target());
  for (const JsonNode& node : nodes) {
    Statement statement = StatementParser(node, names, definition).parse_statement(is_form);
    statement.text = node.text();
    statement.place = node.place();
    const std::string name = statement.output ? to_lower(statement.name) : statement.name;
    std::erase(names.targets, statement.name);
    add_with_hoisted_reductions(std::move(statement), definition);
    names.arrays[name] = definition.tensors.size() + definition.statements.size() - 1;
  }
  if (is_form && !definition.statements.back().output) nodes.back().fail("a form must end with an output");
}

}  // namespace

void read_statements(const JsonNode& root, const Scope& scope, const Names& variables,
                     Definition& definition) {
  FormulaNames names{scope, variables};
  const std::vector<TensorName>& tensors = definition.info.tensors;
  for (std::size_t tensor = 0; tensor < tensors.size() && tensors[tensor].role != Role::output; ++tensor)
    names.arrays[tensors[tensor].name] = tensor;
  read_formula(root.at("formula"), false, names, definition);
  for (const TensorName& tensor : tensors) {
    if (!names.arrays.contains(tensor.name))
      root.at("outputs").at(tensor.name).fail("no statement of the formula fills the output " + tensor.name);
  }
  std::vector<JsonNode> forms = root.elements_of("forms");
  if (!forms.empty() && std::ranges::all_of(forms, &JsonNode::is_string)) forms = {root.at("forms")};
  for (const JsonNode& form : forms) {
    FormulaNames own = names;
    read_formula(form, true, own, definition);
  }
}

}  // namespace fuselab
