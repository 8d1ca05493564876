#include "harness/device/compile/opencl_ir.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <regex>

#include "harness/spec/source.h"

namespace fuselab {

namespace {

// GPUs split wider vectors into loads of this size.
constexpr int kMostAlignment = 16;

constexpr int kSanitizedAlignment = 32;

// What lies between the commas of the parentheses that open at `text[0]`.
Names parameters_of(std::string_view text) {
  Names parameters(1);
  int depth = 1;
  for (const char character : text.substr(1)) {
    depth += static_cast<int>(character == '(') - static_cast<int>(character == ')');
    if (depth == 0) break;
    if (character == ',' && depth == 1) {
      parameters.emplace_back();
    } else if (character != ' ' || !parameters.back().empty()) {
      parameters.back() += character;
    }
  }
  std::erase(parameters, "");
  return parameters;
}

// "unsigned char __vector(4) const CLglobal*" is "uchar4 const global*".
std::string opencl_type(const std::string& demangled) {
  static const std::regex vector(R"( __vector\((\d+)\))");
  return replaced(replaced(std::regex_replace(demangled, vector, "$1"), "unsigned ", "u"), " CL", " ");
}

// One overload. `results` must come before every body, which would hide the compiler's declarations.
void add_builtin(const std::string& symbol, std::string& results, std::string& bodies) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::string_view signature = demangled ? demangled.get() : "";
  const std::string name(signature.substr(0, signature.find('(')));
  static const std::regex family(
      R"((?:native_|half_)?(convert(?=_)|v(?:load|store)a?(?:_half)?|\w+)(?:_[a-z]+?)??(\d*)(_sat)?(?:_rt(\w))?)");
  std::smatch parts;
  const std::string unified = replaced(name, "atom_", "atomic_");
  if (!std::regex_match(unified, parts, family) ||
      !std::regex_search(kOpenClBuiltins.begin(), kOpenClBuiltins.end(),
                         std::regex("#define BUILTIN_" + parts.str(1) + "\\s")) ||
      std::regex_search(signature.begin(), signature.end(), std::regex("ocl_image(?!2d_[rw]|1d_buffer)")))
    throw NotInstrumented("it calls " + (name.empty() ? symbol : name));

  Names types = parameters_of(signature.substr(name.size()));
  std::ranges::transform(types, types.begin(), opencl_type);
  Names declared;
  Names samples;
  char letter = 'a';
  for (const std::string& type : types) {
    declared.push_back(type == "ocl_sampler"
                           ? "size_t sampler"
                           : fmt::format("{} {}", type.starts_with("ocl_") ? "size_t" : type, letter++));
    samples.push_back(fmt::format("({})0", type));
  }
  // No expression has the type of an image, so those functions state their results. A void one returns 0.
  const std::string call = fmt::format("{}({})", name, join(samples, ", "));
  results +=
      signature.find("ocl_") != std::string_view::npos
          ? fmt::format("typedef RESULT_{} R{};\n", name, symbol)
          : fmt::format(
                "typedef __typeof__(__builtin_choose_expr(__builtin_types_compatible_p(__typeof__({0}), "
                "void), "
                "0, {0})) R{1};\n",
                call, symbol);
  const std::string first = types.empty() ? "" : types.front();
  const std::string width = parts.length(2) > 0 ? parts.str(2)
                            : name.starts_with("vload") || first.empty() || std::isdigit(first.back()) == 0
                                ? "1"
                                : first.substr(first.find_first_of("0123456789"));
  bodies += fmt::format(
      "R{0} F{0}({1}) __asm__(\"{0}\");\nR{0} F{0}({1}) {{\n"
      "enum {{ lanes = {2}, saturates = {3}, rounding = '{4}', a_is_local = {5} }};\nR{0} r = "
      "0;\nBUILTIN_{6};\nreturn r;\n}}\n",
      symbol, declared.empty() ? "void" : join(declared, ", "), width, static_cast<int>(parts[3].matched),
      parts[4].matched ? parts.str(4) : "\\0", static_cast<int>(first.ends_with("local*")), parts.str(1));
}

}  // namespace

std::string builtins_for(std::string_view ir) {
  std::string results;
  std::string bodies;
  for (const std::string& line : split_lines(ir)) {
    const std::size_t at = line.starts_with("declare ") ? line.find("@_Z") : std::string::npos;
    if (at != std::string::npos)
      add_builtin(line.substr(at + 1, line.find('(', at) - at - 1), results, bodies);
  }
  return std::string(kOpenClBuiltins) + results + bodies;
}

std::string with_vector_accesses(std::string_view ir) {
  Names lines = split_lines(ir);
  const auto has = [&](std::size_t at, std::string_view text) {
    return lines[at].find(text) != std::string::npos;
  };
  const auto pointer_at = [&](std::size_t at) {
    const std::size_t start = std::min(lines[at].find(", ptr "), lines[at].size());
    return lines[at].substr(start, lines[at].find(", align") - start);
  };
  // A callback comes right before its access, and after at most one instruction that makes its address.
  for (std::size_t at = 2, load = 0; at + 1 < lines.size(); ++at) {
    const bool is_store = has(at, "call void @__asan_store");
    if (!is_store && !has(at, "call void @__asan_load")) continue;
    if (has(at + 1, "load <") || has(at + 1, "store <")) {
      const int alignment = std::stoi(lines[at + 1].substr(lines[at + 1].find(", align ") + 8));
      lines[at].insert(0, fmt::format("call void @fuselab_expect_alignment(i32 {})\n",
                                      std::min(alignment, kMostAlignment)));
    }
    if (!is_store) load = at;
    if (!is_store || load == 0) continue;
    const std::size_t value = has(at - 1, "= ptrtoint") ? at - 2 : at - 1;
    if ((has(value, "= insertelement") || has(value, "= shufflevector")) &&
        pointer_at(load + 1) == pointer_at(at + 1))
      lines[load] = "call void @fuselab_expect_lanes()";
    load = 0;
  }
  return join(lines, "\n") +
         "\ndeclare void @fuselab_expect_lanes()\ndeclare void @fuselab_expect_alignment(i32)\n";
}

std::string aligned_variables(std::string_view ir) {
  static const std::regex head(R"(@([\w.]+) = (?:\w+ )*?(?:global|constant) )");
  std::string text;
  std::string calls;
  for (const std::string& line : split_lines(ir)) {
    const std::size_t align = line.starts_with('@') ? line.rfind(", align ") : std::string::npos;
    std::smatch parts;
    if (align == std::string::npos || std::stoi(line.substr(align + 8)) <= kSanitizedAlignment ||
        !std::regex_search(line, parts, head, std::regex_constants::match_continuous))
      continue;
    std::string type;
    for (int depth = 0; const char character : parts.suffix().str()) {
      if (character == ' ' && depth == 0) break;
      depth += static_cast<int>(std::string_view("[<{").find(character) != std::string_view::npos) -
               static_cast<int>(std::string_view("]>}").find(character) != std::string_view::npos);
      type += character;
    }
    const std::string name = parts[1];
    const std::string bytes =
        fmt::format("i64 ptrtoint (ptr getelementptr ({}, ptr null, i32 1) to i64)", type);
    text += fmt::format(
        "@fuselab.name.{0} = private constant [{1} x i8] c\"{0}\\00\"\n"
        "@fuselab.variable.{0} = private global {{ptr, i64, i64, ptr}} {{ptr @{0}, {2}, {2}, ptr "
        "@fuselab.name.{0}}}\n",
        name, name.size() + 1, bytes);
    calls += fmt::format("call void @fuselab_asan_register_globals(ptr @fuselab.variable.{}, i64 1)\n", name);
  }
  return fmt::format(
      "{}declare void @fuselab_asan_register_globals(ptr, i64)\n"
      "define internal void @fuselab.register() {{\n{}ret void\n}}\n"
      "@fuselab.constructor = global ptr @fuselab.register, section \".init_array\", align 8\n",
      text, calls);
}

std::string entry_wrapper(std::string_view ir, const std::string& kernel, const std::string& name) {
  const std::string head = fmt::format("spir_kernel void @{}(", kernel);
  std::size_t at = ir.find(head);
  while (at != std::string_view::npos && !ir.substr(ir.rfind('\n', at) + 1).starts_with("define "))
    at = ir.find(head, at + 1);
  if (at == std::string_view::npos) throw NotInstrumented("Clang finds no kernel named " + kernel);
  std::string loads;
  Names arguments;
  for (const std::string& parameter : parameters_of(ir.substr(at + head.size() - 1))) {
    const std::size_t index = arguments.size();
    const std::size_t type_end = parameter.starts_with('<') ? parameter.find('>') + 1 : parameter.find(' ');
    loads += fmt::format(
        "%slot{0} = getelementptr ptr, ptr %all, i64 {0}\n%place{0} = load ptr, ptr %slot{0}\n"
        "%value{0} = load {1}, ptr %place{0}, align 1\n",
        index, parameter.find("byval(") != std::string::npos ? "i8" : parameter.substr(0, type_end));
    arguments.push_back(fmt::format("{} %{}{}", parameter.substr(0, parameter.rfind(" %")),
                                    parameter.find("byval(") != std::string::npos ? "place" : "value",
                                    index));
  }
  return fmt::format("\ndefine void @{}(ptr %all) {{\n{}call {}{})\nret void\n}}\n", name, loads, head,
                     join(arguments, ", "));
}

}  // namespace fuselab
