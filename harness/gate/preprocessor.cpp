#include "harness/gate/preprocessor.h"

#include <utility>

#include "harness/gate/constant_folder.h"

namespace fuselab {
namespace {

// Past these, macros stay as they are.
constexpr std::size_t kMostExpandedTokens = 1 << 20;
constexpr int kDeepestArguments = 64;
// Starts a token that marks where a macro's replacement ends.
constexpr char kEndOfMacro = '\n';

Names c_tokens(std::string_view line) {
  static const Names pairs{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
                           "##", "::", "->", "++", "--", "+=", "-=", "*="};
  Names tokens;
  const char* end = nullptr;
  for (const std::string_view part : tokens_of(line)) {
    const std::string last = part.data() == end ? tokens.back() : "";
    const bool in_number = !last.empty() && std::isdigit(last[last[0] == '.' ? 1 : 0] & 0x7f) != 0;
    const bool is_exponent =
        in_number && (last.back() | 0x20) == (to_lower(last).starts_with("0x") ? 'p' : 'e');
    const bool continues = in_number ? is_identifier_character(part[0]) || part == "." || part == "'" ||
                                           (is_exponent && (part == "-" || part == "+"))
                           : last == "."
                               ? std::isdigit(part[0] & 0x7f) != 0
                               : last.size() == 1 && part.size() == 1 && contains(pairs, last + part[0]);
    (continues ? tokens.back() : tokens.emplace_back()) += part;
    end = part.data() + part.size();
  }
  return tokens;
}

class Preprocessor {
 public:
  Preprocessor(const Source& source, const std::set<std::string>& open) : source_(source), open_(open) {}

  void define(std::string_view text, bool is_certain = true) {
    const Names tokens = c_tokens(text);
    if (tokens.empty() || open_.contains(tokens[0])) return;
    Macro macro;
    auto body = tokens.begin() + 1;
    if (trim(text).substr(tokens[0].size()).starts_with('(')) {
      macro.parameters.emplace();
      for (; body != tokens.end() && body[-1] != ")"; ++body) {
        if (is_identifier(*body)) macro.parameters->push_back(*body);
        if (*body == "." && body[-1] != ".") macro.parameters->emplace_back("__VA_ARGS__");
      }
    }
    macro.body.assign(body, tokens.end());
    macro.is_certain = is_certain;
    if (!is_certain && !macro.parameters) add_undecided(expand(macro.body));
    macros_[tokens[0]] = std::move(macro);
  }

  void read(const SourceFile& file) {
    if (!read_.insert(&file).second) return;
    const CText text(file.text);
    for (const std::string_view line : text.lines()) {
      const std::string_view content = trim(line);
      if (content.starts_with('#')) {
        flush();
        directive(text, file, trim(content.substr(1)));
      } else if (is_active()) {
        std::ranges::move(c_tokens(content), std::back_inserter(pending_));
      }
    }
    flush();
  }

  Preprocessed result;

 private:
  struct Macro {
    std::optional<Names> parameters;
    Names body;
    bool is_certain = true;
  };

  // An #if with its other branches.
  struct Conditional {
    bool is_active = false;
    // A branch has been taken for certain, or all lie in one that is not taken.
    bool is_settled = false;
    bool is_open = false;
  };

  bool is_active() const { return conditionals_.empty() || conditionals_.back().is_active; }
  void flush() { std::ranges::move(expand(std::exchange(pending_, {})), std::back_inserter(result.code)); }

  void add_undecided(const Names& tokens) {
    result.undecided.insert(result.undecided.end(), tokens.begin(), tokens.end());
    result.undecided.emplace_back(";");
  }

  void directive(const CText& text, const SourceFile& file, std::string_view line) {
    const std::string_view word =
        line.substr(0, std::ranges::find_if_not(line, is_identifier_character) - line.begin());
    const std::string_view rest = trim(line.substr(word.size()));
    if (word.starts_with("if")) conditionals_.push_back({.is_settled = !is_active()});
    if ((word.starts_with("if") || word.starts_with("el")) && !conditionals_.empty()) {
      const std::string start = word == "else"           ? "1"
                                : word.ends_with("ndef") ? "!defined "
                                : word.ends_with("def")  ? "defined "
                                                         : "";
      Conditional& current = conditionals_.back();
      const std::optional<double> value =
          current.is_settled ? 0 : decide(c_tokens(start + std::string(rest)));
      current = {value != 0, current.is_settled || value.value_or(0) != 0, current.is_open || !value};
    } else if (word == "endif" && !conditionals_.empty()) {
      conditionals_.pop_back();
    } else if (word == "define" && is_active()) {
      define(rest, std::ranges::none_of(conditionals_, &Conditional::is_open));
    } else if (word == "undef" && is_active()) {
      macros_.erase(std::string(rest));
    } else if (word == "include" && is_active() && rest.size() > 2) {
      include(text.original(rest.substr(1, rest.size() - 2)), file.path.parent_path());
    }
  }

  void include(std::string_view name, const Path& beside) {
    std::vector<Path> folders{beside};
    folders.insert(folders.end(), source_.folders.begin(), source_.folders.end());
    for (const Path& folder : folders) {
      const Path wanted = (folder / name).lexically_normal();
      for (const SourceFile& file : source_.files) {
        if (file.path.filename() == wanted.filename() && file.path.lexically_normal() == wanted)
          return read(file);
      }
    }
  }

  // Nothing if it depends on what is not known here.
  std::optional<double> decide(const Names& condition) {
    const auto is_unknown = [&](const std::string& name) {
      const auto macro = macros_.find(name);
      return macro != macros_.end()
                 ? !macro->second.is_certain
                 : open_.contains(name) || name[0] == '_' || to_lower(name).starts_with("cl_");
    };
    Names tokens;
    for (std::size_t at = 0; at < condition.size(); ++at) {
      const bool asks = condition[at] == "defined" && at + 1 < condition.size();
      const bool is_bracketed = asks && condition[at + 1] == "(" && at + 2 < condition.size();
      const std::string& name = condition[at + (is_bracketed ? 2 : asks ? 1 : 0)];
      at += is_bracketed ? 3 : asks ? 1 : 0;
      const bool is_hidden = is_unknown(name) && (asks || macros_.contains(name));
      tokens.push_back(is_hidden ? "_" : !asks ? name : macros_.contains(name) ? "1" : "0");
    }
    tokens = expand(tokens);
    for (std::string& token : tokens) {
      if (is_identifier(token) && !is_unknown(token)) token = token == "true" ? "1" : "0";
    }
    const std::optional<double> value = ConstantFolder().read(tokens);
    if (!value) add_undecided(tokens);
    return value;
  }

  // `input` is a stack. Passes the ends of replacements, after which their macros may expand again.
  bool has_token(Names& input) {
    for (; !input.empty() && input.back()[0] == kEndOfMacro; input.pop_back())
      expanding_.erase(input.back().substr(1));
    return !input.empty();
  }

  std::vector<Names> take_arguments(Names& input, std::size_t count) {
    std::vector<Names> arguments(1);
    input.pop_back();
    for (int depth = 0; has_token(input);) {
      std::string token = std::move(input.back());
      input.pop_back();
      depth += token == "(" ? 1 : token == ")" ? -1 : 0;
      if (depth < 0) break;
      if (token == "," && depth == 0 && arguments.size() < count) {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(std::move(token));
      }
    }
    arguments.resize(count);
    return arguments;
  }

  Names replacement(const Macro& macro, const std::vector<Names>& arguments, int depth) {
    const Names parameters = macro.parameters.value_or(Names{});
    Names tokens;
    for (auto token = macro.body.begin(); token != macro.body.end(); ++token) {
      if (*token == "##") continue;
      const bool is_joined = token != macro.body.begin() && token[-1] == "##";
      const bool is_pasted = is_joined || (token + 1 != macro.body.end() && token[1] == "##");
      Names part{*token};
      if (const auto found = std::ranges::find(parameters, *token); found != parameters.end()) {
        const Names& argument = arguments[found - parameters.begin()];
        part = is_pasted ? argument : expand(argument, depth + 1);
      }
      const bool joins = is_joined && !tokens.empty() && !part.empty() && tokens.back() != ",";
      if (joins) tokens.back() += part.front();
      tokens.insert(tokens.end(), part.begin() + (joins ? 1 : 0), part.end());
    }
    expanded_ += tokens.size() + 1;
    return tokens;
  }

  Names expand(const Names& tokens, int depth = 0) {
    Names input(tokens.rbegin(), tokens.rend());
    Names output;
    while (has_token(input)) {
      std::string token = std::move(input.back());
      input.pop_back();
      const auto found = macros_.find(token);
      if (found == macros_.end() || expanding_.contains(token) || expanded_ > kMostExpandedTokens ||
          depth > kDeepestArguments ||
          (found->second.parameters && !(has_token(input) && input.back() == "("))) {
        output.push_back(std::move(token));
        continue;
      }
      const Macro& macro = found->second;
      const Names replaced = replacement(
          macro, macro.parameters ? take_arguments(input, macro.parameters->size()) : std::vector<Names>{},
          depth);
      input.push_back(kEndOfMacro + token);
      input.insert(input.end(), replaced.rbegin(), replaced.rend());
      expanding_.insert(token);
    }
    return output;
  }

  const Source& source_;
  const std::set<std::string>& open_;
  std::map<std::string, Macro> macros_;
  std::set<const SourceFile*> read_;
  std::vector<Conditional> conditionals_;
  // The text since the last directive.
  Names pending_;
  std::set<std::string> expanding_;
  std::size_t expanded_ = 0;
};

}  // namespace

Preprocessed preprocess(const Manifest& kernel, const Macros& macros, const std::set<std::string>& open) {
  Preprocessor preprocessor(kernel.source, open);
  for (auto word = kernel.options.begin(); word != kernel.options.end(); ++word) {
    if (!word->starts_with("-D")) continue;
    std::string text = *word == "-D" && word + 1 != kernel.options.end() ? word[1] : word->substr(2);
    const std::size_t sign = text.find('=');
    preprocessor.define(sign == std::string::npos ? text + " 1" : text.replace(sign, 1, " "));
  }
  for (const auto& [name, value] : macros) preprocessor.define(std::string(name).append(" ").append(value));
  // Only the compiler can tell when the files are read that no plain #include names, so they come last.
  for (const bool only_units : {true, false}) {
    for (const SourceFile& file : kernel.source.files) {
      if (only_units ? std::ranges::count(kernel.source.units, file.path) > 0 : !kernel.source.self_contained)
        preprocessor.read(file);
    }
  }
  return std::move(preprocessor.result);
}

}  // namespace fuselab
