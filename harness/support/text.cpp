#include "harness/support/text.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <numeric>

#include "harness/support/errors.h"

namespace fuselab {
namespace {

// A swap of two neighbours counts as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

template <typename Change>
std::string with_each(std::string_view text, const Change& change) {
  std::string result(text);
  for (char& character : result) character = static_cast<char>(change(static_cast<unsigned char>(character)));
  return result;
}

}  // namespace

std::string to_lower(std::string_view text) {
  return with_each(text, [](int character) { return std::tolower(character); });
}
std::string to_upper(std::string_view text) {
  return with_each(text, [](int character) { return std::toupper(character); });
}

std::string printable(std::string_view text) {
  return with_each(text, [](int character) {
    return std::iscntrl(character) != 0 && character != '\n' && character != '\t' ? '?' : character;
  });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::string join(const Names& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

Names split(std::string_view text, char separator) {
  Names parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

bool contains(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool is_identifier_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

bool is_identifier(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         std::ranges::all_of(text, is_identifier_character);
}

std::string unknown_name(std::string_view what, std::string_view name, const Names& known) {
  constexpr std::size_t kLongestShown = 60;
  constexpr std::size_t kMostListed = 24;
  const std::string shown(name.substr(0, kLongestShown));
  const std::string message = fmt::format("unknown {} '{}'", what, shown);
  if (known.empty()) return message + "; there are none";
  const auto distance = [&](const std::string& candidate) {
    return edit_distance(to_lower(shown), to_lower(candidate));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  // A slip changes up to a third of a name. More than that makes another word.
  const std::size_t length = std::max(shown.size(), nearest.size());
  if (distance(nearest) <= std::min<std::size_t>(length / 3, 3))
    return fmt::format("{}; did you mean '{}'?", message, nearest);
  return known.size() > kMostListed ? message
                                    : fmt::format("{}; expected one of {}", message, join(known, ", "));
}

std::size_t position_among(const Names& known, std::string_view name, std::string_view place,
                           std::string_view what) {
  const auto found = std::ranges::find(known, to_lower(name));
  if (found == known.end()) throw InputError(fmt::format("{}: {}", place, unknown_name(what, name, known)));
  return found - known.begin();
}

std::string table_text(const std::vector<Names>& rows, std::string_view indent) {
  std::string text;
  std::vector<std::size_t> widths;
  for (const Names& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Names& row : rows) {
    std::string line(indent);
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", row[column], widths[column] + 2);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](char character) {
    return is_identifier_character(character) ||
           std::string_view("-./:=,+@").find(character) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char character : word)
    quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
  return quoted + "'";
}

std::string shell_command(Names words) {
  std::ranges::transform(words, words.begin(), shell_quote);
  return join(words, " ");
}

std::string csv_line(const Names& cells) {
  Names quoted;
  for (const std::string& cell : cells) {
    const bool is_number =
        cell.size() > 1 && cell.find_first_not_of("0123456789.", 1) == std::string::npos && cell[0] == '-';
    const bool is_formula =
        (trim(cell).find_first_of("=+-@") == 0 || cell.find_first_of("\t\r") == 0) && !is_number;
    std::string text = is_formula ? "'" : "";
    for (const char character : cell) text.append(character == '"' ? 2 : 1, character);
    quoted.push_back(text.find_first_of(",;\"\t\r\n") == std::string::npos ? text : '"' + text + '"');
  }
  return join(quoted, ",") + "\r\n";
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::uint64_t hash_number(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string hash_text(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace fuselab
