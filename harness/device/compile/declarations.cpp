#include "harness/device/compile/declarations.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <regex>

namespace fuselab {
namespace {

bool is_keyword(std::string_view token) {
  static const std::regex keyword(
      "__.*|_[A-Z].*|asm|static_assert|typeof|sizeof|alignas|decltype|noexcept|requires|operator|struct|"
      "class|union|"
      "enum|void|kernel|inline|static|const|constexpr|auto|bool|unsigned|(u?(char|short|int|long)|float|half|"
      "double)"
      "[0-9x]*(_t)?");
  return std::regex_match(token.begin(), token.end(), keyword);
}

class DeclarationReader {
 public:
  explicit DeclarationReader(bool is_cpp) : is_cpp_(is_cpp) {}

  std::optional<Declarations> read(const Names& texts) {
    std::vector<Tokens> lines;
    for (const std::string& text : texts) {
      const CText& code = codes_.emplace_back(text);
      for (const std::string_view line : code.lines()) {
        note_effects(lines.emplace_back(tokens_of(line)), code.original(line));
      }
    }
    std::vector<std::string_view> code;
    for (const Tokens& line : lines) {
      const std::string_view directive = directive_of(line);
      if (line.empty() || line[0] != "#") code.insert(code.end(), line.begin(), line.end());
      if (directive.starts_with("if") || directive.starts_with("el") || directive == "endif")
        branches_.emplace(code.size(), directive);
    }
    for (std::size_t at = 0; at < code.size(); ++at) read_token(code, at);
    // A name is renamed by a macro, which #ifdef would see.
    const auto is_tested = [&](const std::string& name) { return tested_.contains(name); };
    if (!is_apart_ || place_.depth != 0 || std::ranges::any_of(found_.names, is_tested)) return std::nullopt;
    return found_;
  }

 private:
  struct Place {
    int depth = 0;
    // Unnamed namespaces and extern "C" blocks, whose insides count as file scope.
    int open_blocks = 0;
    bool in_enum = false;
    bool in_initializer = false;
    bool is_linked = false;
  };

  void note_effects(const Tokens& line, std::string_view text) {
    static const Names far_reaching{"__COUNTER__", "constructor", "__constructor__",
                                    "weak",        "__weak__",    "alias"};
    static const std::regex local_pragma(
        R"(.*[Pp]ragma[\s("]+(once\s*(/[/*].*)?$|(no|GCC )?unroll|GCC ivdep|clang loop).*)");
    // An assembler's directives and named labels outlast the function that holds them.
    static const std::regex directive_or_label(R"re(("|\\[nt]|;)\s*(\.[a-z]|[A-Za-z_.]\w*:))re");
    const std::string_view directive = directive_of(line);
    if ((directive == "define" || directive == "undef") && line.size() > 2) {
      found_.macros.emplace(line[2]);
      bodies_[line[2]].insert(line.begin() + 3, line.end());
    }
    if (directive.starts_with("if") || directive == "elif") tested_.insert(line.begin(), line.end());
    if (directive == "pragma" && line.size() > 4 && line[3] == "EXTENSION") {
      found_.extensions.emplace(line[4]);
      return;
    }
    for (const std::string_view token : line) {
      in_assembly_ |= token == "asm" || token == "__asm__" || token == "__asm";
      is_apart_ &= !contains(far_reaching, token);
      if (token == "pragma" || token == "_Pragma")
        is_apart_ &= text.size() < kLongestLine && std::regex_match(text.begin(), text.end(), local_pragma);
    }
    if (in_assembly_)
      is_apart_ &=
          text.size() < kLongestLine && !std::regex_search(text.begin(), text.end(), directive_or_label);
    in_assembly_ &= line.empty() || line.back() != ";";
  }

  bool may_declare(std::string_view macro, std::set<std::string_view>& seen) const {
    const auto body = bodies_.find(macro);
    if (body == bodies_.end() || !seen.insert(macro).second) return false;
    return std::ranges::any_of(body->second, [&](std::string_view token) {
      return token == ";" || token == "{" || token == "}" || token == "=" || may_declare(token, seen);
    });
  }

  // Whether a macro stands where the name of a function or a variable belongs.
  static bool is_declarator(const Tokens& code, std::size_t at) {
    int depth = 0;
    for (++at; at < code.size() && (depth > 0 || code[at] == "("); ++at)
      depth += static_cast<int>(code[at] == "(") - static_cast<int>(code[at] == ")");
    return at < code.size() && code[at].find_first_of("{[=;,") == 0;
  }

  // Each branch of a conditional starts where the first did.
  void follow_branches(std::size_t at) {
    for (auto [branch, end] = branches_.equal_range(at); branch != end; ++branch) {
      if (branch->second.starts_with("if")) conditionals_.push_back(place_);
      if (conditionals_.empty()) continue;
      if (branch->second.starts_with("el")) place_ = conditionals_.back();
      if (branch->second == "endif") conditionals_.pop_back();
    }
  }

  void read_token(const Tokens& code, std::size_t at) {
    follow_branches(at);
    const auto near = [&](int offset) { return at + offset < code.size() ? code[at + offset] : ";"; };
    const std::string_view token = code[at];
    Place& place = place_;
    const bool opens_block =
        token == "{" && (near(-1) == "namespace" || near(-1) == "\"") && place.depth == 0;
    const bool closes_block = token == "}" && place.depth == 0 && place.open_blocks > 0;
    place.open_blocks += static_cast<int>(opens_block) - static_cast<int>(closes_block);
    if (opens_block || closes_block) return;
    if (token == "(" || token == "{" || token == "[") ++place.depth;
    if (token == ")" || token == "}" || token == "]") is_apart_ &= --place.depth >= 0;
    if (place.depth == 0) {
      const bool ends = token == ";" || token == "}";
      if (ends || token == "=" || (token == "," && !is_cpp_)) place.in_initializer = token == "=";
      if (ends || token == "enum" || token == ")") place.in_enum = token == "enum";
      if (token == "extern" || (ends && place.open_blocks == 0)) place.is_linked = token == "extern";
    }
    if (!is_identifier(token)) return;
    const bool at_file_scope = place.depth == 0 && !place.in_initializer;
    if (found_.macros.contains(std::string(token))) {
      std::set<std::string_view> seen;
      is_apart_ &= !at_file_scope || !(may_declare(token, seen) || is_declarator(code, at));
      return;
    }
    const bool is_tag = near(-1) == "struct" || near(-1) == "union" || near(-1) == "enum";
    const bool declares = near(1) == "__attribute__" ||
                          near(1).find_first_of(is_cpp_ ? "([=;" : "([=;,") == 0 ||
                          (is_tag && near(1) == "{");
    const bool enumerates = place.in_enum && (near(-1) == "{" || near(-1) == ",");
    const bool points = near(-2) == "(" && near(-1) == "*" && near(1) == ")" && !place.in_initializer;
    const bool is_name = place.depth == 1 ? enumerates || (points && near(2) == "(" && !is_cpp_)
                                          : at_file_scope && declares && near(-1) != ":";
    if (!is_name || is_keyword(token)) return;
    found_.names.emplace(token);
    if (place.is_linked) found_.linked.emplace(token);
  }

  // std::regex recurses for each character.
  static constexpr std::size_t kLongestLine = 1000;

  bool is_cpp_;
  std::deque<CText> codes_;
  std::map<std::string_view, std::set<std::string_view>> bodies_;
  std::set<std::string_view> tested_;
  std::multimap<std::size_t, std::string_view> branches_;
  std::vector<Place> conditionals_;
  Place place_;
  bool in_assembly_ = false;
  bool is_apart_ = true;
  Declarations found_;
};

}  // namespace

std::optional<Declarations> declarations_of(const Names& texts, bool is_cpp) {
  return DeclarationReader(is_cpp).read(texts);
}

std::string clash_test(const std::set<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += fmt::format("enum {{ {} }};\n", name);
  return text;
}

}  // namespace fuselab
