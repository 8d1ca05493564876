#include "harness/spec/variant_filter.h"

#include <fmt/format.h>

#include <regex>
#include <set>

namespace fuselab {
namespace {

constexpr std::size_t kMostReadings = 256;
// In a reading of a pattern, this stands for text that is not known.
constexpr char kAnyText = '\n';

// Expands the alternatives from `at` to the end of their group. Whatever matches has the text of one reading.
Names readings_of(const std::string& pattern, std::size_t& at) {
  const std::string any(1, kAnyText);
  Names finished;
  Names open{""};
  while (at < pattern.size() && pattern[at] != ')') {
    const char character = pattern[at++];
    Names atom{std::string(1, character)};
    if (character == '|') {
      std::ranges::move(std::exchange(open, {""}), std::back_inserter(finished));
      continue;
    }
    if (character == '(') {
      const bool looks_ahead = pattern[at] == '?' && pattern[at + 1] != ':';
      at += pattern[at] == '?' ? 2 : 0;
      atom = readings_of(pattern, at);
      ++at;
      if (looks_ahead) atom = {any};
    } else if (character == '[') {
      const std::size_t begin = at;
      while (at < pattern.size() && pattern[at] != ']') at += pattern[at] == '\\' ? 2 : 1;
      atom = {at++ == begin + 1 && pattern[begin] != '^' ? pattern.substr(begin, 1) : any};
    } else if (character == '\\') {
      atom = {is_identifier_character(pattern[at]) ? any : pattern.substr(at, 1)};
      ++at;
    } else if (character == '^' || character == '$' || character == '.') {
      atom = {character == '.' ? any : ","};
    }
    for (; at < pattern.size() && std::string_view("?*+{").find(pattern[at]) != std::string_view::npos;
         ++at) {
      if (pattern[at] == '{') at = std::min(pattern.find('}', at), pattern.size());
      atom = {any};
    }
    if (open.size() * atom.size() > kMostReadings) atom = {any};
    for (const std::string& start : std::exchange(open, {})) {
      for (const std::string& more : atom) open.push_back(start + more);
    }
  }
  std::ranges::move(open, std::back_inserter(finished));
  return finished;
}

// Ids and readings are compared with a comma for each boundary between parts.
std::string with_commas(std::string text) {
  std::ranges::replace(text, '/', ',');
  return text;
}

// Each stretch of known text between two commas, with the commas that it has.
Names pieces_of(const std::string& reading) {
  Names pieces;
  for (const std::string& known : split(with_commas(reading), kAnyText)) {
    for (std::size_t begin = 0; begin < known.size();) {
      const std::size_t end = std::min(known.find(',', begin + 1), known.size());
      if (std::string piece = known.substr(begin, end - begin + 1);
          piece.find_first_not_of(',') != std::string::npos)
        pieces.push_back(std::move(piece));
      begin = end;
    }
  }
  return pieces;
}

}  // namespace

IdFilter id_filter(const std::string& filter) {
  try {
    // An id that is pasted whole works too, though its brackets mean something else in a pattern.
    return [filter, pattern = std::regex(filter)](const std::string& id) {
      return id.find(filter) != std::string::npos || std::regex_search(id, pattern);
    };
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format("--filter: '{}' is not a regular expression: {}", filter, error.what()));
  }
}

ValueLists values_for_filter(const std::string& filter, const std::string& case_id, const Manifest& kernel,
                             const ValueLists& lists) {
  // These codes and classes run on for more characters than a reading would give them.
  if (std::regex_search(filter, std::regex(R"(\\[cux0-9]|\[[:.=].+[:.=]\])"))) return lists;
  std::size_t at = 0;
  Names readings = readings_of(filter, at);
  readings.push_back(filter);
  const std::string start = with_commas("," + case_id + "/" + variant_id({&kernel, {}}) + ",");
  std::set<std::pair<std::size_t, double>> kept;
  for (const std::string& reading : readings) {
    ValueLists left = lists;
    // A piece lies in the start of the id, or in one parameter's part.
    for (const std::string& piece : pieces_of(reading)) {
      if (start.find(piece) != std::string::npos) continue;
      ValueLists holding = left;
      for (std::size_t parameter = 0; parameter < lists.size(); ++parameter) {
        std::erase_if(holding[parameter], [&](double value) {
          return fmt::format(",{}={},", kernel.parameters[parameter].name, value_text(value)).find(piece) ==
                 std::string::npos;
        });
      }
      const auto holds = [](const std::vector<double>& values) { return !values.empty(); };
      const auto holder = std::ranges::find_if(holding, holds);
      if (holder == holding.end())
        left.clear();
      else if (std::ranges::count_if(holding, holds) == 1)
        left[holder - holding.begin()] = *holder;
      if (left.empty()) break;
    }
    for (std::size_t parameter = 0; parameter < left.size(); ++parameter) {
      for (const double value : left[parameter]) kept.emplace(parameter, value);
    }
  }
  ValueLists narrowed = lists;
  for (std::size_t parameter = 0; parameter < lists.size(); ++parameter)
    std::erase_if(narrowed[parameter], [&](double value) { return !kept.contains({parameter, value}); });
  return narrowed;
}

}  // namespace fuselab
