#include "harness/spec/source.h"

#include <algorithm>

#include "harness/support/errors.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSourceBytes = 32 << 20;

// The "name" or <name> that the text starts with; empty if there is none.
std::string_view header_name(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('<')) return {};
  return text.substr(0, text.find(text[0] == '"' ? '"' : '>', 1) + 1);
}

// The files that a header name may stand for, the compiler's choice first.
std::vector<Path> files_named(std::string_view name, const Path& beside, std::vector<Path> folders) {
  if (name.starts_with('"')) folders.insert(folders.begin(), beside);
  for (Path& folder : folders) folder /= name.substr(1, name.size() - 2);
  std::error_code ignored;
  std::erase_if(folders, [&](const Path& file) { return !fs::is_regular_file(file, ignored); });
  return folders;
}

void follow_includes(Source& source, const Path& beside, const CText& code, std::string_view line) {
  const Tokens tokens = tokens_of(line);
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    if (is_identifier(token)) source.identifiers.emplace(token);
    const bool asks = token.starts_with("__has_include") && at + 2 < tokens.size() && tokens[at + 1] == "(";
    const bool includes = at == 1 && tokens.size() > 2 && tokens[0] == "#" &&
                          contains({"include", "include_next", "import", "embed"}, token);
    if (!asks && !includes) continue;
    const std::string_view rest = line.substr(tokens[at + (asks ? 2 : 1)].data() - line.data());
    const std::string_view name = header_name(code.original(rest));
    const bool is_plain = !name.empty() && name[1] != '/' && token.ends_with("include");
    source.self_contained &= is_plain;
    if (asks && name.empty()) {
      std::size_t length = 0;
      for (int depth = 0; length < rest.size() && (depth > 0 || rest[length] != ')'); ++length)
        depth += static_cast<int>(rest[length] == '(') - static_cast<int>(rest[length] == ')');
      source.computed_names.emplace_back(code.original(rest.substr(0, length)));
    }
    if (!is_plain) continue;
    const std::vector<Path> files = files_named(name, beside, source.folders);
    if (!files.empty()) source.add(files.front());
  }
}

bool is_listed(const Source& source, const Path& file) {
  const Path normal = file.lexically_normal();
  return source.holds(file) && std::ranges::any_of(source.files, [&](const SourceFile& listed) {
           return listed.path.lexically_normal() == normal;
         });
}

}  // namespace

void Source::add(const Path& file) {
  if (is_listed(*this, file)) return;
  std::string text = read_file(file, kLargestSourceBytes);
  if (text.find('\0') != std::string::npos)
    throw InputError(file.string() + ": holds NUL bytes; save it as UTF-8 text");
  const std::string digest = hash_text(text);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::erase(text, '\r');
  hash = hash_text(hash + text);
  known.insert(fs::canonical(file));
  files.push_back({file, text, digest});
  std::size_t bytes = 0;
  for (const SourceFile& each : files) bytes += each.text.size();
  if (bytes > kLargestSourceBytes)
    throw InputError(path.string() + ": is past the limit of 32 MiB with its includes");
  // The assembler reads files too, and raw strings and digraphs could hide a directive from CText.
  for (const char* mark : {"incbin", ".include", "R\"(", "%:"})
    self_contained &= text.find(mark) == std::string::npos;
  const CText code(text);
  for (const std::string_view line : code.lines()) follow_includes(*this, file.parent_path(), code, line);
}

void Source::add_data(const Path& file) {
  if (is_listed(*this, file)) return;
  files.push_back({file, "", hash_text(read_file(file))});
  known.insert(fs::canonical(file));
  hash = hash_text(hash + files.back().digest);
}

void Source::add_any(const Path& file) {
  if (!is_listed(*this, file)) read_file(file).find('\0') == std::string::npos ? add(file) : add_data(file);
}

void Source::add_mentioned(std::string_view text, const Path& beside) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view name = header_name(text.substr(at));
    if (name.empty()) continue;
    std::vector<Path> found = files_named(name, beside, folders);
    if (name[0] == '"') std::ranges::copy(files_named(name, path.parent_path(), {}), back_inserter(found));
    for (const Path& file : found) add_any(file);
  }
}

CText::CText(std::string_view text) : text_(replaced(text, "\\\n", "")), blanked_(text_) {
  const auto blank = [&](std::size_t begin, std::size_t end) {
    for (; begin < std::min(end, blanked_.size()); ++begin) blanked_[begin] = ' ';
    return begin;
  };
  for (std::size_t at = 0; (at = text_.find_first_of("/\"'", at)) != std::string::npos;) {
    const std::string_view rest = std::string_view(text_).substr(at);
    const bool parts_digits = rest[0] == '\'' && at > 0 && std::isxdigit(text_[at - 1] & 0x7f) != 0 &&
                              rest.size() > 2 && std::isxdigit(rest[1] & 0x7f) != 0 && rest[2] != '\'';
    if (rest.starts_with("//")) {
      at = blank(at, text_.find('\n', at));
    } else if (rest.starts_with("/*")) {
      at = blank(at, std::min(text_.find("*/", at + 2), text_.size()) + 2);
    } else if (rest[0] == '/' || parts_digits) {
      ++at;
    } else {
      std::size_t end = 1;
      while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
      at = blank(at + 1, at + end) + 1;
    }
  }
}

std::vector<std::string_view> CText::lines() const {
  std::vector<std::string_view> lines;
  for (std::size_t at = 0; at < blanked_.size(); at += lines.back().size() + 1)
    lines.push_back(std::string_view(blanked_).substr(at, blanked_.find('\n', at) - at));
  return lines;
}

std::string_view CText::original(std::string_view part) const {
  return std::string_view(text_).substr(part.data() - blanked_.data(), part.size());
}

Tokens tokens_of(std::string_view code) {
  Tokens tokens;
  for (std::size_t at = 0; (at = code.find_first_not_of(" \t\r\n\f\v", at)) != std::string::npos;) {
    const std::string_view rest = code.substr(at);
    const std::size_t word = std::ranges::find_if_not(rest, is_identifier_character) - rest.begin();
    at += tokens.emplace_back(rest.substr(0, std::max<std::size_t>(word, 1))).size();
  }
  return tokens;
}

std::string_view directive_of(const Tokens& line) { return line.size() > 1 && line[0] == "#" ? line[1] : ""; }

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string::npos; text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  return result.append(text);
}

}  // namespace fuselab
