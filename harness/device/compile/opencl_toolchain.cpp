#include <fmt/format.h>

#include <numeric>

#include "harness/device/compile/declarations.h"
#include "harness/device/compile/program_text.h"
#include "harness/device/compile/source_hash.h"
#include "harness/device/compile/toolchain.h"

namespace fuselab {
namespace {

// The driver gets a copy of the hashed files under this folder, and works beside it. So it does all the
// preprocessing, with its own macros, and finds no other file of the user's.
constexpr std::string_view kTree = "fuselab-tree";

std::string in_tree(const Path& path) { return std::string(kTree) + path.lexically_normal().string(); }

// Adds the files, and links to the folders, since a driver's options can hold no blanks.
// Gives the lines that include the kernel.
std::string add_tree(protocol::Build& request, const Manifest& kernel, const Source& source) {
  for (const SourceFile& file : source.files) request.files.push_back({in_tree(file.path), copy_text(file)});
  const auto link_to = [&](const Path& folder) {
    request.links.push_back({fmt::format("fuselab-{}", request.links.size()), in_tree(folder)});
    return request.links.back().path;
  };
  request.options = "-I .";
  for (const Path& folder : source.folders) request.options += " -I " + link_to(folder);
  std::string lines;
  for (std::size_t at = 0; at < kernel.options.size(); ++at) {
    if (kernel.options[at] == "-include" && at + 1 < kernel.options.size()) {
      lines += fmt::format("#include \"{}\"\n", kernel.options[++at]);
    } else {
      request.options += " " + kernel.options[at];
    }
  }
  for (const Path& unit : source.units) {
    // A source's own name may be one that #include cannot spell.
    std::string name = unit.filename();
    if (name.find_first_of("\"\\\n") != std::string::npos) {
      name = "fuselab-" + hash_text(name);
      for (protocol::File& file : request.files) {
        if (file.path == in_tree(unit)) file.path = in_tree(unit.parent_path() / name);
      }
    }
    lines += fmt::format("#include \"{}/{}\"\n", link_to(unit.parent_path()), name);
  }
  return lines;
}

void redirect_absolute_paths(protocol::Build& request, const Source& source) {
  for (const SourceFile& file : source.files) {
    const auto redirect = [&](std::string& text) {
      for (const std::string start : {"include \"", "include <", "(\"", "(<", " \"", "=\""}) {
        const std::size_t own_name = text.starts_with("#line") ? text.find('\n') : 0;
        const std::string from = fmt::format("{}{}", start, file.path.string());
        const std::string to = fmt::format("{}{}", start, in_tree(file.path));
        text.replace(own_name, std::string::npos, replaced(text.substr(own_name), from, to));
      }
    };
    redirect(request.source);
    redirect(request.options);
    for (protocol::File& copy : request.files) redirect(copy.text);
  }
}

// Each build includes every file anew, so `#pragma once` becomes a guard that the batch can take back.
void replace_pragma_once(protocol::Build& request, const Source& source, Declarations& declarations) {
  for (std::size_t at = 0; at < source.files.size(); ++at) {
    std::string& text = request.files[at].text;
    if (text.find("pragma once") == std::string::npos) continue;
    const std::string guard = "FUSELAB_ONCE_" + source.files[at].digest;
    text = fmt::format("#ifndef {}\n{}#endif\n", guard,
                       replaced(text, "pragma once", fmt::format("define {}", guard)));
    declarations.macros.insert(guard);
  }
}

std::string batch_text(std::span<const Macros> builds, const Declarations& declarations,
                       const std::string& includes) {
  std::string text;
  for (std::size_t position = 0; position < builds.size(); ++position) {
    Macros macros = builds[position];
    for (const std::string& name : declarations.names)
      macros.try_emplace(name, name + entry_suffix(position, builds.size()));
    std::set<std::string> touched = declarations.macros;
    for (const auto& [name, value] : macros) touched.insert(name);
    for (const std::string& name : touched) text += fmt::format("#pragma push_macro(\"{}\")\n", name);
    text += macro_text(macros) + includes;
    for (const std::string& name : touched) text += fmt::format("#pragma pop_macro(\"{}\")\n", name);
    for (const std::string& name : declarations.extensions)
      text += fmt::format("#ifdef {0}\n#pragma OPENCL EXTENSION {0} : disable\n#endif\n", name);
  }
  for (const std::string& name : declarations.names) text += fmt::format("#ifdef {}\n#error\n#endif\n", name);
  return text + clash_test(declarations.names);
}

std::optional<Declarations> shared_by_builds(const Manifest& kernel, const Names& entries,
                                             std::span<const Macros> builds) {
  if (builds.size() == 1 || !kernel.source.self_contained) return std::nullopt;
  Names texts;
  for (const Macros& macros : builds) texts.push_back(macro_text(macros));
  for (const SourceFile& file : kernel.source.files) texts.push_back(file.text);
  std::optional<Declarations> declarations = declarations_of(texts, false);
  if (!declarations || declarations->extensions.contains("all")) return std::nullopt;
  declarations->names.insert(entries.begin(), entries.end());
  return declarations;
}

class OpenClToolchain final : public Toolchain {
 public:
  explicit OpenClToolchain(protocol::DeviceInfo device) : device_(std::move(device)) {}

  std::string version() const override { return device_.driver; }

  std::string identity(const Manifest& kernel) const override {
    return join({device_.name, device_.driver, device_.version, join(device_.features, " "),
                 join(device_.variables, " "), join(kernel.options, " ")},
                "\n");
  }

  const Source& source(const Manifest& kernel, const Macros& macros) const override {
    return source_of_build(kernel, macros, "");
  }

  Compiled compile(const Manifest& kernel, const Names& entries, std::span<const Macros> builds,
                   Worker& worker) const override {
    std::optional<Declarations> declarations = shared_by_builds(kernel, entries, builds);
    if (!declarations) builds = builds.first(1);
    const Source& files = source(kernel, builds.front());
    protocol::Build request{.source = "", .options = "", .entries = entries_of(entries, builds.size())};
    const std::string includes = add_tree(request, kernel, files);
    if (declarations) replace_pragma_once(request, files, *declarations);
    // Some drivers look their own cache up by this text alone.
    request.source =
        fmt::format("// {}\n", files.hash) + keep_bare_names(builds) +
        (declarations ? batch_text(builds, *declarations, includes) : macro_text(builds.front()) + includes);
    if (!kernel.source.self_contained) redirect_absolute_paths(request, files);
    std::vector<std::size_t> members(builds.size());
    std::iota(members.begin(), members.end(), 0);

    request.folder = worker.cache() / "fuselab-sources";
    protocol::Reply reply = worker.persist([&] { return worker.ask(request); });
    if (auto* built = std::get_if<protocol::Built>(&reply)) return {std::move(*built), members};
    if (const auto* refused = std::get_if<protocol::Refused>(&reply))
      return {BuildFailure{refused->message}, members};
    const auto& died = std::get<protocol::Died>(reply);
    return {BuildFailure{"the compiler " + describe(died, worker.timeout_seconds()) + "\n" + worker.printed(),
                         died.cause == protocol::Death::timeout},
            members};
  }

 private:
  protocol::DeviceInfo device_;
};

}  // namespace

std::unique_ptr<Toolchain> opencl_toolchain(const Device& device) {
  return std::make_unique<OpenClToolchain>(device.info);
}

}  // namespace fuselab
