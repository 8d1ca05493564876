#include "harness/device/compile/program_text.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// Templates that spell out a function's parameters, in the letters of signature.h.
constexpr std::string_view kSignatureTemplates = R"(
#line 1 "fuselab"
namespace fuselab_signature {
template <class T> struct Letter { static constexpr char value = __is_enum(T) ? 'n' : __is_class(T) || sizeof(T) > 8 ? 'x' : '?'; };
template <class T> struct Letter<T*> { static constexpr char value = 'p'; };
template <class T> struct Letter<T&> { static constexpr char value = 'p'; };
#define FUSELAB_LETTER(T, letter) template <> struct Letter<T> { static constexpr char value = letter; };
#define FUSELAB_INTEGER(T) FUSELAB_LETTER(signed T, 'n') FUSELAB_LETTER(unsigned T, 'n')
FUSELAB_INTEGER(char) FUSELAB_INTEGER(short) FUSELAB_INTEGER(int) FUSELAB_INTEGER(long) FUSELAB_INTEGER(long long)
FUSELAB_LETTER(bool, 'n') FUSELAB_LETTER(char, 'n') FUSELAB_LETTER(float, 'f') FUSELAB_LETTER(double, 'x') FUSELAB_LETTER(__fp16, 'x')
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

bool is_keyword(std::string_view token) {
  static const Names keywords{"__attribute__", "asm",      "__asm__", "_Static_assert",
                              "static_assert", "_Alignas", "_Pragma", "typeof",
                              "__typeof__",    "struct",   "union",   "enum"};
  return contains(keywords, token);
}

// The functions, variables, types and enumerators that C source declares at file scope. A name that
// is missed is then declared twice, the batch does not build, and its variants are built singly.
std::set<std::string> file_scope_names(const Source& source) {
  const std::vector<std::string_view> tokens = tokens_of(source.code);
  std::set<std::string> names;
  int depth = 0;
  bool in_enum = false;
  bool in_initializer = false;
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    const std::string_view next = tokens[at + 1];
    if (token == "(" || token == "{" || token == "[") ++depth;
    if (token == ")" || token == "}" || token == "]") --depth;
    if (depth == 0 && (token == "=" || token == ";" || token == ",")) in_initializer = token == "=";
    if (depth == 0 && (token == "enum" || token == ";" || token == ")")) in_enum = token == "enum";
    const bool declares =
        depth == 0 && !in_initializer && (next == "__attribute__" || next.find_first_of("([=;,{") == 0);
    const bool enumerates = in_enum && depth == 1 && (tokens[at - 1] == "{" || tokens[at - 1] == ",");
    const bool is_name =
        is_identifier(token) && !is_keyword(token) && !source.macros.contains(std::string(token));
    // `void __attribute__((...)) name(...)` has a type before the attribute, not a name.
    const bool is_type = next == "__attribute__" &&
                         (at == 0 || token.starts_with("__") || token == "kernel" || token == "void" ||
                          token == "inline" || token == "static" || token.starts_with("float"));
    if ((declares || enumerates) && is_name && !is_type) names.emplace(token);
  }
  return names;
}

// PoCL makes built-ins such as tanh macros, which would turn ACTIVATION_TYPE into _cl_tanh before a
// kernel could paste it. As a function-like macro, the bare name stays as it is.
std::string keep_bare_names(std::span<const Macros> builds) {
  std::set<std::string> names;
  for (const Macros& macros : builds) {
    for (const auto& [name, value] : macros) {
      if (contains({"tanh", "abs", "sqrt", "min", "max", "pow"}, value)) names.insert(value);
    }
  }
  std::string text;
  for (const std::string& name : names) {
    const bool binary = name == "min" || name == "max" || name == "pow";
    text += fmt::format(
        "#if defined(POCL_DEVICE_ADDRESS_BITS) && defined({0})\n#undef {0}\n#define {0}({1}) "
        "_cl_{0}({1})\n#endif\n",
        name, binary ? "x, y" : "x");
  }
  return text;
}

std::string one_build(const Manifest& kernel, const Macros& macros, const std::string& suffix) {
  std::string text = "#line 1 \"fuselab\"\n";
  for (const auto& [name, value] : macros) text += fmt::format("#undef {0}\n#define {0} {1}\n", name, value);
  text += kernel.source.text;
  if (language_of(kernel) != Language::cpp) return text;
  text += "#ifndef FUSELAB_NO_SIGNATURES\n";
  for (const std::string& entry : entries_of(kernel)) {
    text += fmt::format(
        "#line 1 \"fuselab\"\n[[gnu::used]] static constexpr auto fuselab_signature_of_{0}_ = "
        "::fuselab_signature::of(\"{1}{0}{2}:\", &{0});\n",
        entry, kSignatureMark, suffix);
  }
  return text + "#endif\n";
}

}  // namespace

Language language_of(const Manifest& kernel) {
  if (kernel.backend == Backend::opencl) return Language::opencl;
  const std::string extension = kernel.source.path.extension();
  if (extension == ".c") return Language::c;
  return contains({".s", ".sx", ".asm"}, to_lower(extension)) ? Language::assembly : Language::cpp;
}

Names entries_of(const Manifest& kernel) {
  Names entries{kernel.call.entry};
  if (kernel.prepare && kernel.prepare->entry != kernel.call.entry) entries.push_back(kernel.prepare->entry);
  return entries;
}

std::string entry_suffix(std::size_t position, std::size_t builds) {
  return builds == 1 ? "" : fmt::format("_v{}", position);
}

std::string program_text(const Manifest& kernel, std::span<const Macros> builds) {
  const Language language = language_of(kernel);
  std::string text = language == Language::opencl ? keep_bare_names(builds)
                     : language == Language::cpp  ? std::string(kSignatureTemplates)
                                                  : "";
  if (builds.size() == 1) return text + one_build(kernel, builds.front(), "");

  // Included once, up here, their guards keep them out of each build's namespace and renaming.
  for (const std::string& header : kernel.source.system_headers) {
    if (language != Language::opencl)
      text += fmt::format("#if __has_include({0})\n#include {0}\n#endif\n", header);
  }
  std::set<std::string> renamed =
      language == Language::cpp ? std::set<std::string>{} : file_scope_names(kernel.source);
  for (const std::string& entry : entries_of(kernel)) renamed.insert(entry);
  for (std::size_t position = 0; position < builds.size(); ++position) {
    const std::string suffix = entry_suffix(position, builds.size());
    Macros macros = builds[position];
    for (const std::string& name : renamed) macros.try_emplace(name, name + suffix);
    std::set<std::string> touched = kernel.source.macros;
    for (const auto& [name, value] : macros) touched.insert(name);

    for (const std::string& name : touched) text += fmt::format("#pragma push_macro(\"{}\")\n", name);
    if (language == Language::cpp) text += fmt::format("namespace fuselab{} {{\n", suffix);
    text += one_build(kernel, macros, suffix);
    if (language == Language::cpp) text += "}\n";
    for (const std::string& name : touched) text += fmt::format("#pragma pop_macro(\"{}\")\n", name);
  }
  return text;
}

}  // namespace fuselab
