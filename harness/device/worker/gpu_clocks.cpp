#include "harness/device/worker/gpu_clocks.h"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <utility>

namespace fuselab::worker {
namespace {

constexpr int kMostRetakes = 4;

template <typename Value>
Value read_attribute(const std::filesystem::path& file) {
  Value value{};
  std::ifstream(file) >> value;
  return value;
}

// Empty if the folder may not be read, as on many phones.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

bool names_any(std::string name, std::initializer_list<const char*> parts) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

// Such as fb000000.gpu or gpu-thermal, but not qcom,gpubw, which is a bus.
bool names_a_gpu(const std::string& name) {
  return names_any(name, {"gpu", "mali", "g3d", "kgsl-3d"}) && !names_any(name, {"gpubw"});
}

}  // namespace

GpuClocks::GpuClocks(const std::filesystem::path& root) {
  const std::filesystem::path adreno = root / "sys/class/kgsl/kgsl-3d0";
  devfreq_ = adreno / "devfreq";
  frequency_ = adreno / "gpuclk";
  for (const std::filesystem::path& entry : entries_of(root / "sys/class/devfreq")) {
    if (kilohertz() > 0 || !names_a_gpu(entry.filename())) continue;
    devfreq_ = entry;
    frequency_ = entry / "cur_freq";
  }
  std::vector<std::filesystem::path> of_chip;
  if (read_attribute<std::int64_t>(adreno / "temp") > 0) temperatures_.push_back(adreno / "temp");
  for (const std::filesystem::path& zone : entries_of(root / "sys/class/thermal")) {
    if (!zone.filename().string().starts_with("thermal_zone")) continue;
    const auto type = read_attribute<std::string>(zone / "type");
    if (names_a_gpu(type)) temperatures_.push_back(zone / "temp");
    if (names_any(type, {"soc-thermal", "soc_thermal", "cpu"})) of_chip.push_back(zone / "temp");
  }
  // A Raspberry Pi has one sensor for the whole chip.
  if (temperatures_.empty()) temperatures_ = of_chip;
}

std::int64_t GpuClocks::kilohertz() const { return read_attribute<std::int64_t>(frequency_) / 1000; }

std::int64_t GpuClocks::steady_sample(const std::function<std::int64_t()>& sample) {
  for (int retakes = 0;; ++retakes) {
    const std::int64_t before = kilohertz();
    const std::int64_t cost = sample();
    const std::int64_t after = kilohertz();
    if (before != after && retakes < kMostRetakes) continue;
    seen_.retaken_samples += retakes;
    const std::int64_t lowest = std::min(before, after);
    seen_.lowest_kilohertz = seen_.kilohertz == 0 ? lowest : std::min(seen_.lowest_kilohertz, lowest);
    seen_.kilohertz = std::max({seen_.kilohertz, before, after});
    return cost;
  }
}

protocol::Clocks GpuClocks::report() {
  protocol::Clocks clocks = std::exchange(seen_, {});
  clocks.governor = read_attribute<std::string>(devfreq_ / "governor");
  clocks.possible_kilohertz = read_attribute<std::int64_t>(devfreq_ / "max_freq") / 1000;
  for (const std::filesystem::path& file : temperatures_)
    clocks.millidegrees = std::max(clocks.millidegrees, read_attribute<std::int64_t>(file));
  return clocks;
}

}  // namespace fuselab::worker
