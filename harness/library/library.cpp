#include "harness/library/library.h"

#include <fmt/format.h>

#include <regex>

#include "harness/library/interface.h"
#include "harness/library/kernel_files.h"
#include "harness/library/test_values.h"
#include "harness/library/variant_code.h"
#include "harness/spec/launch_plan.h"
#include "harness/spec/quantization_fit.h"
#include "harness/tune/header.h"

namespace fuselab {
namespace {

constexpr std::string_view kGeneratedSource = R"(// Written by `fuselab table`.
{1}
// Parameters leave out what is 0, and all formulas call their values `v`.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wshadow"

namespace {0}_detail::library {{

{2}
}}  // namespace {0}_detail::library
)";

constexpr std::string_view kRows = R"(namespace {{

using namespace table;
using {0}_detail_table::Options;

{1}
{2}
}}  // namespace

const std::vector<Row>& {3}_rows() {{
  // Layers point into it, and may outlive the program's static objects.
  static const auto* const all = [] {{
    auto* rows = new std::vector<Row>;
{4}    for (Row& row : *rows) row.key.extents = row.request.extents;
    return rows;
  }}();
  return *all;
}}
)";

constexpr std::string_view kCrossToolchain =
    R"(# Builds with Debian's cross compiler, and runs the tests under QEMU.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {0})
set(CMAKE_C_COMPILER {1}-gcc)
set(CMAKE_CXX_COMPILER {1}-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR {2} -cpu max -L /usr/{1})
set(CMAKE_FIND_ROOT_PATH /usr/{1})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
)";

// Code for a CPU kernel is compiled only where the kernel is built.
std::string where_built(const Manifest& kernel, const std::string& code) {
  Names tests;
  for (const CpuTarget* target : kernel.targets)
    tests.push_back(fmt::format("__SIZEOF_POINTER__ == {}", target->pointer_bytes));
  return tests.empty() ? code : fmt::format("#if {}\n{}#endif\n", join(tests, " || "), code);
}

// A variant on an entry's case, with a quantization that it takes.
struct Served {
  explicit Served(LoadedVariant from)
      : loaded(std::move(from)), c(completed(loaded)), formulas(loaded.variant.value(), c, true) {}

  static Case completed(const LoadedVariant& loaded) {
    for (const InputKind kind : input_kinds(loaded.c.dtype)) {
      QuantizationFit fit(loaded.c, kind);
      if (const ResolvedCase* fitted = fit.for_variant(loaded.variant.value())) return fitted->c;
    }
    throw NotPortable("it does not take the case");
  }

  LoadedVariant loaded;
  CaseFormulas c;
  VariantFormulas formulas;
  // The name of its Code.
  std::string code;
};

class LibraryWriter {
 public:
  LibraryWriter(const Table& table, const LibraryOptions& options)
      : table_(table), options_(options), prefix_(options.prefix), files_(fixed_files(prefix_)) {}

  // Throws InputError if it must be left out.
  void add(TableEntry entry, Progress& progress) {
    const std::unique_ptr<Served> best = add_variant(entry, entry.best);
    std::unique_ptr<Served> fallback;
    try {
      if (entry.default_variant) fallback = add_variant(entry, *entry.default_variant);
    } catch (const InputError& error) {
      progress.warn(
          fmt::format("the library leaves out the default for {}: {}", entry.case_id, error.what()));
      entry.default_variant.reset();
    }
    const Case& c = best->c.resolved.c;
    EntryForm form{.with_conditions = false};
    if (c.range)
      form.accepted_if = {
          fmt::format("lies_within(options, \"\", {}, {})", literal(c.range->low), literal(c.range->high))};
    const Tolerance tolerance = c.tolerance.value_or(Tolerance{});
    const std::string row = fmt::format(
        "    rows->push_back(Row{{\n      {},\n      {},\n      request_of({}),\n      &{}, {}, {}, {}}});\n",
        entry_code(table_, entry, form), c_literal(entry.case_id),
        interface_of(*c.op).parameters(best->formulas, false), best->code,
        fallback ? "&" + fallback->code : "nullptr", literal(tolerance.abs), literal(tolerance.rel));
    const Manifest& kernel = *best->loaded.kernel;
    backends_[kernel.backend].rows +=
        where_built(kernel, fallback ? where_built(*fallback->loaded.kernel, row) : row);
    add_example(entry, *best, entry.best);
    // Only such a default serves a device that the table does not know, which is how the tests ask for it.
    if (fallback && fallback->code != best->code && entry.default_variant->features.empty() &&
        tested_.insert(fallback->code).second)
      add_example(entry, *fallback, *entry.default_variant);
  }

  ProjectFiles finish() {
    Names declarations;
    Names requests;
    std::string definitions;
    for (const auto& [name, op] : interfaces_) {
      declarations.push_back(op.second.declarations());
      requests.push_back(op.second.request_code());
      definitions += op.second.definitions();
    }
    const std::string public_name = fmt::format("include/{}.h", prefix_);
    files_[public_name] = public_header(prefix_, declarations);
    add_source("src/operators.h",
               fmt::format("#pragma once\n\n#include \"../{}\"\n#include \"device.h\"\n", public_name),
               join(requests, "\n"));
    add_source("src/operators.cpp", "#include \"operators.h\"\n", definitions);
    std::string examples;
    for (const auto& [backend, part] : backends_) {
      const std::string_view name = name_of(backend);
      add_source(fmt::format("src/{}_table.cpp", name),
                 backend == Backend::neon ? "#include \"neon_call.h\"\n#include \"operators.h\"\n"
                                          : "#include \"operators.h\"\n",
                 part.entries + fmt::format(kRows, prefix_, kCFunctions, part.codes, name, part.rows));
      examples +=
          fmt::format("#ifndef {}_WITHOUT_{}\n{}#endif\n", to_upper(prefix_), to_upper(name), part.examples);
    }
    add_source(
        "tests/examples.cpp", fmt::format("#include \"../{}\"\n#include \"example.h\"\n", public_name),
        fmt::format("std::vector<Example> examples() {{\n  std::vector<Example> all;\n{}  return all;\n}}\n",
                    examples));
    add_cmake();
    return std::move(files_);
  }

 private:
  struct Part {
    std::string entries;
    std::string codes;
    std::string rows;
    std::string examples;
  };

  static std::string literal(double value) { return Term{.symbol = {.value = value}}.print_c({}); }

  void add_source(const std::string& name, const std::string& includes, const std::string& body) {
    files_[name] = fmt::format(kGeneratedSource, prefix_, includes, body);
  }

  const OperatorInterface& interface_of(const Operator& op) {
    const auto found = interfaces_.try_emplace(op.info().name, &op, OperatorInterface(op, prefix_)).first;
    if (found->second.first != &op) throw NotPortable("another operator in the table has the same name");
    return found->second.second;
  }

  std::unique_ptr<Served> add_variant(const TableEntry& entry, const VariantRecord& record) {
    std::optional<LoadedVariant> loaded = loader_.load(entry, record);
    if (!loaded) throw NotPortable(fmt::format("the manifest of {} is not here", record.kernel));
    if (!loaded->has_source(record.source_hash))
      throw NotPortable(fmt::format("the source of {} has changed", record.kernel));
    auto served = std::make_unique<Served>(std::move(*loaded));
    const Binding& binding = served->formulas.binding();
    const Manifest& kernel = binding.kernel();
    interface_of(*kernel.op);
    const VariantCode code(served->formulas, condition_of(entry, record));
    const std::string build =
        kernel.backend == Backend::opencl ? add_opencl_text(binding) : add_build(binding);
    const std::string text = code.text(build, record.parameters_text());
    const auto [known, is_new] = codes_.try_emplace(text, fmt::format("code_{}", codes_.size()));
    served->code = known->second + "()";
    if (is_new) {
      backends_[kernel.backend].codes += where_built(
          kernel,
          fmt::format("const Code& {} {{\n  static const Code& code = *new Code{};\n  return code;\n}}\n\n",
                      served->code, text));
    }
    return served;
  }

  std::string add_opencl_text(const Binding& binding) {
    const std::string text = opencl_text(binding.kernel(), macros_for(binding));
    const std::string digest = hash_text(text).substr(0, 12);
    const std::string file = fmt::format("kernels/{}_{}.inc", binding.kernel().op->info().name, digest);
    if (files_.try_emplace(file, fmt::format("R\"{0}(\n{1}){0}\"\n", digest, text)).second)
      backends_[Backend::opencl].entries +=
          fmt::format("static const char source_{}[] =\n#include \"../{}\"\n    ;\n\n", digest, file);
    return "source_" + digest;
  }

  std::string add_build(const Binding& binding) {
    const Manifest& kernel = binding.kernel();
    const Macros macros = macros_for(binding);
    const Names entries = entries_for(binding);
    std::string identity = kernel.hash + join(entries, " ");
    for (const auto& [name, value] : macros) identity += fmt::format("\n{} {}", name, value);
    std::string name =
        fmt::format("{}_{}_{}", prefix_, kernel.op->info().name, hash_text(identity).substr(0, 12));
    if (builds_.contains(name)) return name;
    builds_[name] = add_cpu_build(kernel, macros, entries, name, prefix_, files_);
    targets_.insert(kernel.targets.begin(), kernel.targets.end());
    for (const std::string& entry : entries)
      backends_[Backend::neon].entries += fmt::format("extern \"C\" void {}_{}();\n", name, entry);
    return name;
  }

  void add_example(const TableEntry& entry, const Served& served, const VariantRecord& record) {
    const bool is_best = &record == &entry.best;
    std::string name =
        fmt::format("{}{}_{}", entry.case_id.substr(0, 100), is_best ? "" : "_default",
                    hash_text(entry.device + "\n" + entry.driver + "\n" + entry.case_id).substr(0, 6));
    std::ranges::replace_if(name, std::not_fn(is_identifier_character), '_');
    for (auto& [file, content] : test_values(served.formulas.binding(), options_.test_values))
      files_[fmt::format("tests/values/{}/{}", name, file)] = std::move(content);
    const Manifest& kernel = *served.loaded.kernel;
    backends_[kernel.backend].examples +=
        where_built(kernel, fmt::format("  all.push_back(\n    {{\"{}\", {}, {}, {}, {},\n     {}, {}_{}, "
                                        "{}, {}, {}, {}, {},\n     {}}});\n",
                                        name, kernel.backend == Backend::opencl, c_literal(entry.device),
                                        c_literal(entry.driver), entry.emulated, c_literal(entry.case_id),
                                        to_upper(prefix_), is_best ? "EXACT" : "FALLBACK",
                                        c_literal(record.kernel), c_literal(record.parameters_text()),
                                        !record.features.empty(), served.c.resolved.c.in_place,
                                        literal(entry.timing.counted() ? 0 : entry.timing.median),
                                        interface_of(*kernel.op).example_calls(served.formulas)));
  }

  void add_cmake() {
    std::string settings =
        fmt::format("set(has_opencl {})\n", backends_.contains(Backend::opencl) ? "ON" : "OFF");
    for (const CpuTarget* target : targets_) {
      settings += fmt::format(
          "if(CMAKE_SYSTEM_PROCESSOR MATCHES \"^(aarch64|arm)\" AND CMAKE_SIZEOF_VOID_P EQUAL {})\n  "
          "set(neon_arch {})\nendif()\n",
          target->pointer_bytes, target->arch);
      files_[fmt::format("{}.cmake", target->arch)] =
          fmt::format(kCrossToolchain, target->machine, target->triple, target->emulator);
    }
    files_["table.cmake"] = settings;
    for (const auto& [name, commands] : builds_) files_["neon.cmake"] += commands;
  }

  const Table& table_;
  const LibraryOptions& options_;
  const std::string& prefix_;
  ProjectFiles files_;
  VariantLoader loader_;
  std::map<std::string, std::pair<const Operator*, OperatorInterface>> interfaces_;
  std::map<Backend, Part> backends_;
  // The name of each Code, by its text.
  std::map<std::string, std::string> codes_;
  // The CMake commands of each build for a CPU, by its name.
  std::map<std::string, std::string> builds_;
  std::set<const CpuTarget*> targets_;
  // The codes of the defaults that have an example.
  std::set<std::string> tested_;
};

}  // namespace

void validate(const LibraryOptions& options) {
  if (options.prefix.size() > 64 ||
      !std::regex_match(options.prefix, std::regex("[a-z][a-z0-9]*(_[a-z0-9]+)*")))
    throw InputError(
        fmt::format("--prefix: '{}' is no prefix; use up to 64 small letters, digits and single underscores, "
                    "with a letter first",
                    options.prefix));
  require_library_folder(options.folder);
}

std::size_t write_library(Table table, const LibraryOptions& options, Progress& progress) {
  std::ranges::stable_sort(table.entries, std::greater<>(), &TableEntry::measured);
  LibraryWriter writer(table, options);
  std::size_t count = 0;
  for (const TableEntry& entry : table.entries) {
    throw_if_interrupted();
    if (!entry.stale_source.empty()) continue;
    try {
      writer.add(entry, progress);
      ++count;
    } catch (const InputError& error) {
      progress.warn(
          fmt::format("the library leaves out {} on {}: {}", entry.case_id, entry.device, error.what()));
    }
  }
  if (count == 0) throw InputError("no entry is left for a library; tune the kernels as they are now");
  write_project(options.folder, writer.finish());
  return count;
}

}  // namespace fuselab
