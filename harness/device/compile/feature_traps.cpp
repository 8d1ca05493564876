#include "harness/device/compile/feature_traps.h"

#include <elf.h>

#include <cstring>

#include "harness/spec/cpu_instructions.h"

namespace fuselab {
namespace {

// Zeros where the file ends too soon.
template <typename Value>
Value elf_value(std::string_view file, std::uint64_t offset) {
  Value value{};
  if (offset < file.size()) file.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

void allow(std::string_view name, std::set<std::string_view>& allowed) {
  if (name.empty() || !allowed.insert(name).second) return;
  for (const std::string_view included : kAArch64.feature(name).includes) allow(included, allowed);
}

// Whether an instruction reads one of the registers that tell the CPU's model and features.
constexpr bool reads_id_register(std::uint32_t word) { return (word & 0xfffff000) == 0xd5380000; }

}  // namespace

std::string with_feature_traps(std::string library, const Manifest& kernel) {
  const auto header = elf_value<Elf64_Ehdr>(library, 0);
  if (header.e_machine != EM_AARCH64 || library.find("/proc/cpuinfo") != std::string::npos) return library;
  const auto section = [&](std::size_t index) {
    return elf_value<Elf64_Shdr>(library, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  // By their place in the file, the symbols $x and $d that start code and data, and the ends of sections.
  std::map<std::uint64_t, bool> starts_code;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    starts_code.try_emplace(table.sh_offset + table.sh_size, false);
    for (std::uint64_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = elf_value<Elf64_Sym>(library, table.sh_offset + at);
      const auto text =
          elf_value<std::array<char, 24>>(library, section(table.sh_link).sh_offset + symbol.st_name);
      const std::string_view name(text.data(), strnlen(text.data(), text.size()));
      if (name.starts_with("getauxval") || ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC ||
          name == "__aarch64_cpu_features")
        return library;
      const Elf64_Shdr home = section(symbol.st_shndx < header.e_shnum ? symbol.st_shndx : 0);
      if ((home.sh_flags & SHF_EXECINSTR) != 0 && (name.starts_with("$x") || name.starts_with("$d")))
        starts_code[symbol.st_value - home.sh_addr + home.sh_offset] = name[1] == 'x';
    }
  }
  std::set<std::string_view> allowed;
  for (const std::string& name : kernel.features) allow(name, allowed);
  std::string trapped = library;
  std::uint64_t at = library.size();
  for (const auto& [end, is_code] : starts_code) {
    for (std::uint32_t word = 0; at + sizeof word <= std::min(end, library.size()); at += sizeof word) {
      word = elf_value<std::uint32_t>(library, at);
      if (reads_id_register(word)) return library;
      const CpuFeature* feature = feature_of_instruction(word);
      if (feature == nullptr || allowed.contains(feature->name)) continue;
      word = kFeatureTrap + static_cast<std::uint32_t>(feature - kAArch64.features.data());
      std::memcpy(&trapped[at], &word, sizeof word);
    }
    at = is_code ? end : library.size();
  }
  return trapped;
}

}  // namespace fuselab
