#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab {

using Names = std::vector<std::string>;

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(const Names& parts, std::string_view separator);
// Nothing follows a separator at the end.
Names split(std::string_view text, char separator);
inline Names split_lines(std::string_view text) { return split(text, '\n'); }
bool contains(const Names& names, std::string_view name);
bool is_identifier_character(char character);
bool is_identifier(std::string_view text);

// "unknown WHAT 'name'", with the nearest of `known` if one is near, and otherwise all of them.
std::string unknown_name(std::string_view what, std::string_view name, const Names& known);

// The position of a name in any letter case. Throws InputError, which starts with `place`.
std::size_t position_among(const Names& known, std::string_view name, std::string_view place,
                           std::string_view what);

// Columns are as wide as their widest cell.
std::string table_text(const std::vector<Names>& rows, std::string_view indent);

// One word of a POSIX shell command.
std::string shell_quote(std::string_view word);
std::string shell_command(Names words);
// Control characters other than newlines and tabs become '?', so that they cannot steer a terminal.
std::string printable(std::string_view text);
// One row of a CSV file. A cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string csv_line(const Names& cells);

// "1 case", "2 cases".
std::string counted(std::int64_t count, std::string_view noun);

std::uint64_t hash_number(std::string_view bytes, std::uint64_t seed);
// 32 hexadecimal digits.
std::string hash_text(std::string_view bytes);

}  // namespace fuselab
