#include "harness/gate/kernel_constants.h"

#include <ranges>
#include <utility>

#include "harness/gate/constant_folder.h"
#include "harness/gate/preprocessor.h"

namespace fuselab {
namespace {

constexpr double kLargestSize = 1 << 22;
constexpr std::size_t kMostValues = 32;
constexpr std::size_t kMostLimits = 64;
constexpr std::size_t kMostSizes = 128;

// A declaration at file scope.
struct Declaration {
  std::span<const std::string> tokens;
  // If it is a function, one of these is its name.
  Names heads{};
};

// The whole code as one, if its braces do not pair up.
std::vector<Declaration> declarations_in(std::span<const std::string> code) {
  std::vector<Declaration> all;
  Names heads;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const std::string& token = code[at];
    const auto has = [&](const char* word) { return std::find(&code[start], &token, word) != &token; };
    if (depth == 0 && token == "(" && at > start && !code[at - 1].starts_with("__"))
      heads.push_back(code[at - 1]);
    const bool opens_scope =
        depth == 0 && token == "{" && at > start && (code[at - 1] == "\"" || has("namespace"));
    if (token == "(" || (token == "{" && !opens_scope)) ++depth;
    if (token == ")" || token == "}") depth = std::max(0, depth - 1);
    if (depth > 0 || (token != ";" && token != "}" && !opens_scope)) continue;
    const bool is_function =
        token == "}" && !has("operator") && code[start] != "struct" && code[start] != "class";
    all.push_back({code.subspan(start, at + 1 - start), is_function ? heads : Names{}});
    heads.clear();
    start = at + 1;
  }
  return start == code.size() ? all : std::vector<Declaration>{{code}};
}

// Without the functions that no entry can reach, as in a file of many kernels.
void keep_reachable(std::vector<Declaration>& declarations,
                    const std::function<bool(const std::string&)>& is_entry) {
  const auto holds_entry = [&](const Declaration& one) { return std::ranges::any_of(one.heads, is_entry); };
  if (std::ranges::none_of(declarations, holds_entry)) return;
  std::set<std::string_view> used;
  const auto is_reached = [&](const Declaration& one) {
    return one.heads.empty() || holds_entry(one) ||
           std::ranges::any_of(one.heads, [&](const std::string& head) { return used.contains(head); });
  };
  // A function is mostly defined before its callers, so a pass from the end finds nearly all.
  for (std::size_t before = 1; std::exchange(before, used.size()) != used.size();) {
    for (const Declaration& one : std::views::reverse(declarations)) {
      if (is_reached(one)) used.insert(one.tokens.begin(), one.tokens.end());
    }
  }
  std::erase_if(declarations, std::not_fn(is_reached));
}

Names parameter_names(const Declaration& function, const std::string& name) {
  Names names;
  int depth = 0;
  for (auto token = std::ranges::find(function.tokens, name); token != function.tokens.end(); ++token) {
    if (depth == 1 && (*token == "," || *token == ")")) names.push_back(token[-1]);
    depth += *token == "(" ? 1 : *token == ")" ? -1 : 0;
    if (depth == 0 && *token == ")") break;
  }
  return names;
}

Case with_quantization(Case c) {
  if (is_quantized(c.dtype)) c.op->choose_quantization(c, InputKind::ordinary);
  return c;
}

class ConstantCollector {
 public:
  ConstantCollector(const Variant& variant, const Case& c, bool parameters_are_open)
      : kernel_(*variant.kernel),
        resolved_(with_quantization(c)),
        binding_(variant, resolved_),
        parameters_are_open_(parameters_are_open) {
    const auto vector = std::ranges::find(kernel_.parameters, "vec_size", &Parameter::name);
    if (vector != kernel_.parameters.end()) lanes_ = variant.values[vector - kernel_.parameters.begin()];
    for (const auto* calls : {&kernel_.prepare, &kernel_.steps}) {
      for (const CallSpec& call : *calls) calls_.push_back(&call);
    }
  }

  KernelConstants collect() {
    read_manifest();
    read_source();
    // What cannot be read may have any of the usual block sizes.
    if (!kernel_.source.linked.empty()) found_.sizes.insert({8, 48, 64, 128, 256, 512});
    for (const std::int64_t size : found_.sizes) {
      // An array may count vectors, and a fault may wait for the end of the second block.
      for (const double factor : {lanes_, 1 / lanes_, 2.0})
        add_size(found_.other_numbers, factor * static_cast<double>(size));
    }
    std::erase_if(found_.other_numbers, [&](std::int64_t number) { return found_.sizes.contains(number); });
    return std::move(found_);
  }

 private:
  bool varies(const Term& term) const {
    return term.mentions([&](const Symbol& symbol) {
      using Kind = Symbol::Kind;
      if (symbol.kind == Kind::parameter) return parameters_are_open_;
      if (symbol.kind == Kind::field) return !kernel_.op->info().fields[symbol.index].names_the_operation;
      return symbol.kind != Kind::constant && symbol.kind != Kind::dtype && symbol.kind != Kind::activation;
    });
  }

  static void add_size(std::set<std::int64_t>& sizes, double value) {
    if (value >= 2 && value <= kLargestSize && value == std::floor(value) && sizes.size() < kMostSizes)
      sizes.insert(static_cast<std::int64_t>(value));
  }

  static void add_limit(std::vector<Limit>& limits, Limit limit) {
    // The probes' quantization is chosen later, and a thread's share is no part of a case.
    if (limits.size() < kMostLimits && !limit.mentions(&Symbol::depends_on_quantization) &&
        !limit.mentions(&Symbol::is_share))
      limits.push_back(std::move(limit));
  }

  void read_term(const Term& term, std::vector<Limit>& limits, bool is_size) {
    if (!varies(term)) {
      const double value = term.evaluate([&](const Symbol& symbol) { return binding_.value_of(symbol); });
      return add_size(is_size ? found_.sizes : found_.other_numbers, value);
    }
    if (term.operation == nullptr) return;
    const auto is = [](const Term& one, const Names& names) {
      return one.operation != nullptr && contains(names, one.operation->name);
    };
    const bool compares = term.operation->form == Operation::Form::comparison || is(term, {"min", "max"});
    if (compares && term.operands.size() == 2 && !is(term.operands[0], {"%"}))
      add_limit(limits, {term.operands[0], term.operands[1]});
    for (const Term& operand : term.operands)
      read_term(operand, limits, compares || is(term, {"%", "/", "ceil_div"}));
  }

  void read_manifest() {
    const auto read = [&](const Expression& expression, bool is_size = true) {
      read_term(expression.tree(), found_.limits, is_size);
    };
    for (const Expression& requirement : kernel_.requirements)
      read_term(requirement.tree(), found_.claimed_limits, false);
    for (const Define& define : kernel_.defines) {
      read(define.condition);
      if (const auto* expression = std::get_if<Expression>(&define.value)) read(*expression, false);
    }
    const auto read_bytes = [&](const Expression& bytes) {
      read(bytes);
      if (!varies(bytes.tree()))
        add_size(found_.sizes, binding_.evaluate(bytes) / traits(resolved_.c.dtype).bytes);
    };
    for (const auto& [name, bytes] : kernel_.buffers) read_bytes(bytes);
    for (const CallSpec* call : calls_) {
      read(call->condition);
      for (const auto* expressions : {&call->entry.values, &call->global, &call->local})
        std::ranges::for_each(*expressions, read);
      for (const ArgumentSpec& argument : call->arguments) {
        for (const Expression& value : argument.values)
          argument.kind == ArgumentKind::local ? read_bytes(value) : read(value);
      }
    }
  }

  // The macros that differ between probes are left open, and `meanings_` says what they stand for.
  Preprocessed preprocessed() {
    std::set<std::string> open{"A_VAL", "B_VAL"};
    meanings_ = {{"A_VAL", {.symbol = {Symbol::Kind::a}}}, {"B_VAL", {.symbol = {Symbol::Kind::b}}}};
    for (const Define& define : kernel_.defines) {
      const auto* expression = std::get_if<Expression>(&define.value);
      if (varies(define.condition.tree()) || (expression != nullptr && varies(expression->tree())))
        open.insert(define.name);
      if (expression != nullptr && open.contains(define.name)) meanings_[define.name] = expression->tree();
    }
    for (const Parameter& parameter : parameters_are_open_ ? kernel_.parameters : std::vector<Parameter>{})
      open.insert(to_upper(parameter.name));
    try {
      return preprocess(kernel_, macros_for(binding_), open);
    } catch (const ManifestError&) {
      // The launch reports it.
      return {};
    }
  }

  void name_arguments(const Declaration& function) {
    for (const CallSpec* call : calls_) {
      const auto head = std::ranges::find_if(function.heads,
                                             [&](const std::string& name) { return is_entry(*call, name); });
      const Names names = head != function.heads.end() ? parameter_names(function, *head) : Names{};
      for (std::size_t at = 0; at < names.size() && names.size() == call->arguments.size(); ++at) {
        const ArgumentSpec& argument = call->arguments[at];
        if (argument.kind == ArgumentKind::integer || argument.kind == ArgumentKind::real)
          meanings_[names[at]] = argument.values.front().tree();
      }
    }
  }

  static bool is_entry(const CallSpec& call, const std::string& name) {
    return call.entry.values.empty() ? name == call.entry.texts.front()
                                     : name.starts_with(call.entry.texts.front());
  }

  void read_source() {
    const Preprocessed source = preprocessed();
    std::vector<Declaration> declarations = declarations_in(source.code);
    keep_reachable(declarations, [&](const std::string& name) {
      return std::ranges::any_of(calls_, [&](const CallSpec* call) { return is_entry(*call, name); });
    });
    ConstantFolder folder;
    for (const Declaration& declaration : declarations) {
      name_arguments(declaration);
      folder.read(declaration.tokens);
    }
    folder.read(source.undecided);

    using Use = SourceConstant::Use;
    std::vector<SourceConstant> constants = folder.constants();
    for (const SourceConstant& constant : constants) {
      const auto meaning = meanings_.find(constant.name);
      if (constant.use == Use::compared && meaning != meanings_.end() && varies(meaning->second))
        add_limit(found_.limits, {meaning->second, {.symbol = {.value = constant.value}}});
      if (!constant.is_real)
        add_size(constant.use == Use::other ? found_.other_numbers : found_.sizes, constant.value);
    }
    std::erase_if(constants,
                  [](const SourceConstant& one) { return !one.is_real && one.use != Use::compared; });
    std::ranges::stable_sort(constants, {},
                             [](const SourceConstant& one) { return std::pair(one.use, !one.is_real); });
    for (const SourceConstant& constant : constants) {
      const double magnitude = std::abs(constant.value);
      if (magnitude > 0 && found_.values.size() < kMostValues &&
          std::ranges::count(found_.values, magnitude) == 0)
        found_.values.push_back(magnitude);
    }
  }

  const Manifest& kernel_;
  ResolvedCase resolved_;
  Binding binding_;
  bool parameters_are_open_;
  double lanes_ = 4;
  std::vector<const CallSpec*> calls_;
  // Of the source's names for arguments and macros.
  std::map<std::string, Term> meanings_;
  KernelConstants found_;
};

}  // namespace

double Limit::excess(const Binding& binding) const {
  const Term::Lookup lookup = [&](const Symbol& symbol) { return binding.value_of(symbol); };
  return left.evaluate(lookup) - right.evaluate(lookup);
}

KernelConstants constants_of(const Variant& variant, const Case& c) {
  return ConstantCollector(variant, c, false).collect();
}

KernelConstants constants_of(const Manifest& kernel, const Case& c) {
  return ConstantCollector(first_variant(kernel), c, true).collect();
}

Variant first_variant(const Manifest& kernel) {
  Variant variant{&kernel, {}};
  for (const Parameter& parameter : kernel.parameters) variant.values.push_back(parameter.values.front());
  return variant;
}

}  // namespace fuselab
