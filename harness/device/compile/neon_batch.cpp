#include "harness/device/compile/neon_batch.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

std::string with_suffix(const std::string& text, const std::set<std::string>& names,
                        const std::string& suffix) {
  const CText code(text);
  std::string result;
  for (const std::string_view line : code.lines()) {
    std::size_t done = 0;
    for (const std::string_view token : tokens_of(line)) {
      if (!names.contains(std::string(token))) continue;
      const std::size_t end = token.data() + token.size() - line.data();
      result.append(code.original(line.substr(done, end - done))).append(suffix);
      done = end;
    }
    result.append(code.original(line.substr(done))).append("\n");
  }
  return result;
}

}  // namespace

const std::string_view kSignatureTemplates = R"(
namespace fuselab_signature {
constexpr char kOfInteger[] = "?cs?i???L????????";
template <class T> struct Letter { static constexpr char value = __is_enum(T) ? kOfInteger[sizeof(T)] : __is_class(T) || __is_union(T) ? 'S' : sizeof(T) > 16 ? 'x' : sizeof(T) > 8 ? 'v' : '?'; };
template <class T> struct Letter<T*> { static constexpr char value = 'p'; };
template <class T> struct Letter<T&> { static constexpr char value = 'p'; };
#define FUSELAB_LETTER(T, letter) template <> struct Letter<T> { static constexpr char value = letter; };
#define FUSELAB_INTEGER(T) FUSELAB_LETTER(signed T, kOfInteger[sizeof(T)]) FUSELAB_LETTER(unsigned T, kOfInteger[sizeof(T)])
FUSELAB_INTEGER(char) FUSELAB_INTEGER(short) FUSELAB_INTEGER(int) FUSELAB_INTEGER(long) FUSELAB_INTEGER(long long)
FUSELAB_LETTER(bool, 'c') FUSELAB_LETTER(char, 'c') FUSELAB_LETTER(float, 'f') FUSELAB_LETTER(double, 'd') FUSELAB_LETTER(__fp16, 'h')
template <unsigned Size> struct Text { char characters[Size]; };
template <unsigned Size, class Result, class... Parameters>
constexpr Text<Size + sizeof...(Parameters)> of(const char (&prefix)[Size], Result (*)(Parameters...)) {
  Text<Size + sizeof...(Parameters)> text{};
  const char letters[] = {Letter<Parameters>::value..., 0};
  for (unsigned at = 0; at < sizeof text; ++at) text.characters[at] = at + 1 < Size ? prefix[at] : letters[at + 1 - Size];
  return text;
}
}
)";

std::string signature_text(const std::string& entry) {
  return fmt::format(
      "# 1 \"fuselab-signature-{0}\"\n[[gnu::used]] static constexpr auto fuselab_signature_of_{0}_ = "
      "::fuselab_signature::of(\"{1}{0}:\", &{0});\n",
      entry, kSignatureMark);
}

bool NeonBatch::add(std::string_view preprocessed) {
  Names parts(1);
  Names headers;
  // A line marker's flags are 1 on entering a file, 2 on leaving one, and 3 for a system header.
  int depth = 0;
  for (std::size_t at = 0, length = 0; at < preprocessed.size(); at += length + 1) {
    const std::string_view line = preprocessed.substr(at, preprocessed.find('\n', at) - at);
    length = line.size();
    if (!line.starts_with("# ")) {
      if (!line.empty()) (depth > 0 ? headers : parts).back().append(line).append("\n");
      continue;
    }
    const std::string_view flags = line.substr(line.rfind('"') + 1);
    if (depth > 0) {
      depth += static_cast<int>(flags.starts_with(" 1")) - static_cast<int>(flags.starts_with(" 2"));
    } else if (flags.starts_with(" 1 3") || line.find("/fuselab-templates\" 1") != std::string_view::npos) {
      depth = 1;
      headers.emplace_back();
      parts.emplace_back();
    }
  }
  const bool is_cpp = language_of(kernel_) == Language::cpp;
  Declarations all;
  for (const std::string& part : parts) {
    std::optional<Declarations> found = declarations_of({part}, is_cpp);
    if (!found) return false;
    all.names.merge(found->names);
    all.linked.merge(found->linked);
  }
  if (!builds_.empty() && headers != headers_) return false;
  headers_ = std::move(headers);
  builds_.push_back({std::move(parts), std::move(all)});
  return true;
}

std::string NeonBatch::text() const {
  const bool is_cpp = language_of(kernel_) == Language::cpp;
  std::set<std::string> names;
  std::string text;
  for (std::size_t part = 0; part <= headers_.size(); ++part) {
    for (std::size_t position = 0; position < builds_.size(); ++position) {
      const auto& [parts, declarations] = builds_[position];
      const std::string suffix = entry_suffix(position, builds_.size());
      // A namespace keeps C++ names apart, but for those with C linkage.
      std::set<std::string> renamed = is_cpp ? declarations.linked : declarations.names;
      renamed.insert(entries_.begin(), entries_.end());
      std::string own = with_suffix(parts[part], renamed, suffix);
      for (const std::string& entry : is_cpp&& part == headers_.size() ? entries_ : Names{})
        own += signature_text(entry + suffix);
      text +=
          "# 1 \"kernel\"\n" + (is_cpp ? fmt::format("namespace fuselab{} {{\n{}}}\n", suffix, own) : own);
      names.insert(declarations.names.begin(), declarations.names.end());
    }
    if (part < headers_.size()) text += "# 1 \"system\" 3\n" + headers_[part];
  }
  const bool uses_std = std::ranges::any_of(builds_, [](const Build& build) {
    return join(build.parts, "").find("namespace std;") != std::string::npos;
  });
  text += clash_test(names);
  for (const std::string& name : uses_std ? names : std::set<std::string>{})
    text += fmt::format("using namespace std; static_assert({} == 0, \"\");\n", name);
  return text;
}

}  // namespace fuselab
