#include "harness/spec/source.h"

#include <fmt/format.h>

#include <map>

#include "harness/support/errors.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSourceBytes = 32 << 20;

// Blanks comments and the insides of literals, and keeps every line where it was.
std::string blanked(std::string text) {
  const auto blank = [&](std::size_t begin, std::size_t end) {
    for (; begin < std::min(end, text.size()); ++begin) text[begin] = text[begin] == '\n' ? '\n' : ' ';
    return begin;
  };
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("//")) {
      at = blank(at, text.find('\n', at));
    } else if (rest.starts_with("/*")) {
      at = blank(at, std::min(text.find("*/", at + 2), text.size()) + 2);
    } else if (rest[0] == '"' || rest[0] == '\'') {
      std::size_t end = 1;
      while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
      at = blank(at + 1, at + end) + 1;
    } else {
      ++at;
    }
  }
  return text;
}

std::string line_directive(std::size_t line, const Path& file) {
  std::string name;
  for (const char character : printable(file.string())) {
    if (character == '"' || character == '\\') name += '\\';
    name += character == '\n' ? '?' : character;
  }
  return fmt::format("#line {} \"{}\"\n", line, name);
}

class Flattener {
 public:
  Flattener(Source& source, const std::vector<Path>& folders) : source_(source), folders_(folders) {}

  void add_file(const Path& file) {
    std::string content = read_file(file, kLargestSourceBytes);
    if (content.starts_with("\xef\xbb\xbf")) content.erase(0, 3);
    if (content.find('\0') != std::string::npos)
      throw InputError(file.string() + ": holds NUL bytes; save it as UTF-8 text");
    std::erase(content, '\r');
    source_.hash = hash_text(source_.hash + content);
    const Names lines = split_lines(content);
    const Names code = split_lines(blanked(content));

    const bool once = std::ranges::any_of(code, is_pragma_once);
    if (once) {
      const std::string guard = fmt::format(
          "FUSELAB_ONCE_{}", guards_.try_emplace(fs::canonical(file), guards_.size()).first->second);
      source_.macros.insert(guard);
      source_.text += fmt::format("#ifndef {0}\n#define {0}\n", guard);
    }
    source_.text += line_directive(1, file);
    open_.push_back(fs::canonical(file));
    bool continued = false;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const bool in_directive = continued || trim(code[line]).starts_with('#');
      const bool renumber = add_line(file, lines[line], code[line], in_directive, continued);
      continued = in_directive && trim(code[line]).ends_with('\\');
      if (renumber && !continued) source_.text += line_directive(line + 2, file);
    }
    open_.pop_back();
    source_.text += once ? "\n#endif\n" : "\n";
    if (source_.text.size() > kLargestSourceBytes)
      throw InputError(source_.path.string() + ": is past the limit of 32 MiB with its includes");
  }

 private:
  static bool is_pragma_once(std::string_view code) {
    return code.find("once") != std::string_view::npos &&
           tokens_of(code) == std::vector<std::string_view>{"#", "pragma", "once"};
  }

  // True if the compiler's count of lines may be off after it.
  bool add_line(const Path& file, const std::string& line, const std::string& code, bool in_directive,
                bool continued) {
    const std::vector<std::string_view> tokens = tokens_of(code);
    for (const std::string_view token : tokens) {
      if (is_identifier(token)) source_.identifiers.emplace(token);
    }
    if (code.find(".incbin") != std::string::npos || code.find(".include") != std::string::npos)
      source_.self_contained = false;
    if (!in_directive) source_.code += code + "\n";
    const std::string_view directive = in_directive && !continued && tokens.size() > 1 ? tokens[1] : "";
    if ((directive == "define" || directive == "undef") && tokens.size() > 2)
      source_.macros.emplace(tokens[2]);
    // What follows the directive may open a comment that goes on below.
    const std::string comment = line.substr(std::min(line.size(), code.find_last_not_of(" \t") + 1));
    if (is_pragma_once(code) || (directive == "include" && add_include(file, line, code))) {
      source_.text += comment + "\n";
      return true;
    }
    source_.text += line + "\n";
    // A skipped branch hides the #line directives of the includes inside it.
    return directive == "endif" || directive == "else" || directive == "elif";
  }

  // False if it is left to the compiler.
  bool add_include(const Path& from, const std::string& line, const std::string& code) {
    const std::size_t open = code.find_first_of("\"<");
    const std::size_t close = open == std::string::npos ? open : code.find_first_of("\">", open + 1);
    if (close == std::string::npos) {
      source_.self_contained = false;
      return false;
    }
    std::vector<Path> folders = folders_;
    if (code[open] == '"') folders.insert(folders.begin(), from.parent_path());
    for (const Path& folder : folders) {
      const Path file = folder / line.substr(open + 1, close - open - 1);
      if (std::error_code ignored; !fs::is_regular_file(file, ignored)) continue;
      // A file that includes itself again relies on its guard to stop.
      if (std::ranges::find(open_, fs::canonical(file)) == open_.end()) add_file(file);
      return true;
    }
    const std::string header = line.substr(open, close - open + 1);
    if (!contains(source_.system_headers, header)) source_.system_headers.push_back(header);
    return false;
  }

  Source& source_;
  const std::vector<Path>& folders_;
  std::vector<Path> open_;
  std::map<Path, std::size_t> guards_;
};

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view code) {
  std::vector<std::string_view> tokens;
  for (code = trim(code); !code.empty(); code = trim(code.substr(tokens.back().size()))) {
    const std::size_t word = std::ranges::find_if_not(code, is_identifier_character) - code.begin();
    tokens.push_back(code.substr(0, std::max<std::size_t>(word, 1)));
  }
  return tokens;
}

Source load_source(const Path& file, const std::vector<Path>& include_folders) {
  Source source;
  source.path = fs::absolute(file);
  Flattener(source, include_folders).add_file(source.path);
  return source;
}

}  // namespace fuselab
