#include "harness/results/shard.h"

#include <fmt/ranges.h>

#include <set>
#include <sstream>

#include "harness/results/coverage.h"

namespace fuselab {
namespace {

std::set<std::string> devices_of(const RunRecord& run) {
  std::set<std::string> devices;
  for (const DeviceRecord& device : run.devices)
    devices.insert(fmt::format("{} ({})", device.key, device.driver));
  return devices;
}

void require_match(const RunRecord& first, const RunRecord& other) {
  const auto differ = [&](const std::string& cause) {
    return InputError(
        fmt::format("{}: this shard does not match {}: {}", other.file.string(), first.file.string(), cause));
  };
  if (other.shard->count != first.shard->count)
    throw differ(fmt::format("it is one of {} shards, not of {}", other.shard->count, first.shard->count));
  if (other.command != first.command)
    throw differ(fmt::format("it is of `{}`, not of `{}`", name_of(other.command), name_of(first.command)));
  if (other.seed != first.seed) throw differ(fmt::format("its seed is {}, not {}", other.seed, first.seed));
  if (other.shard->work != first.shard->work)
    throw differ("its config, kernel sources or options are others");
  // An incomplete shard may lack a device, but must not have another.
  const std::set<std::string> all = devices_of(first);
  const std::set<std::string> own = devices_of(other);
  if (other.complete ? own != all : !std::ranges::includes(all, own))
    throw differ(fmt::format("it ran on {}, not on {}", fmt::join(own, ", "), fmt::join(all, ", ")));
}

void add_part(RunRecord& part, RunRecord& whole, std::map<std::string, std::int64_t>& case_positions) {
  const Shard& shard = part.shard.value();
  whole.started = std::min(whole.started, part.started);
  whole.seconds += part.seconds;
  if (!part.complete) {
    whole.problems.push_back(fmt::format("shard {} of {} is incomplete: {}: {}", shard.index, shard.count,
                                         part.file.string(), join(part.problems, "; ")));
  }
  // Cases were dealt out in turn.
  std::int64_t position = shard.index;
  for (const CoverageRequirement& requirement : shard.requirements) {
    if (requirement.kind == Covered::a_case)
      case_positions[requirement.key] = std::exchange(position, position + shard.count);
  }
  for (Result& result : part.results) {
    const DeviceRecord& own = part.device_of(result);
    // Another machine may number a device differently, and one machine may have two of a model.
    DeviceRecord& device = *std::ranges::max_element(whole.devices, {}, [&](const DeviceRecord& other) {
      return std::pair(other.key == own.key, other.id == own.id);
    });
    if (device.copy_rate == 0)
      std::tie(device.copy_rate, device.copy_bytes) = std::pair(own.copy_rate, own.copy_bytes);
    whole.results.emplace_back(std::move(result)).device = device.id;
  }
}

}  // namespace

std::optional<Shard> read_shard(const std::string& text) try {
  if (text.empty()) return std::nullopt;
  Shard shard;
  char slash = 0;
  std::istringstream parts(text);
  if (!(parts >> shard.index >> slash >> shard.count) || slash != '/' || parts >> slash) shard.index = 0;
  shard.validate();
  return shard;
} catch (const std::invalid_argument& error) {
  throw InputError(fmt::format("--shard: {}, not '{}'", error.what(), text));
}

RunRecord merge_shards(std::vector<RunRecord> parts) {
  for (const RunRecord& part : parts) {
    if (!part.shard)
      throw InputError(part.file.string() + ": this is not a shard: it was not run with --shard");
  }
  std::ranges::stable_sort(parts, {}, [](const RunRecord& part) { return part.shard->index; });
  const RunRecord& first =
      *std::ranges::max_element(parts, {}, [](const RunRecord& part) { return part.devices.size(); });
  std::map<std::int64_t, const RunRecord*> present;
  std::vector<CoverageRequirement> requirements;
  for (const RunRecord& part : parts) {
    require_match(first, part);
    if (const RunRecord* other = present.try_emplace(part.shard->index, &part).first->second;
        other != &part) {
      throw InputError(fmt::format("shard {} of {} is doubled: it is in {} and in {}", part.shard->index,
                                   part.shard->count, other->file.string(), part.file.string()));
    }
    std::ranges::copy_if(
        part.shard->requirements, std::back_inserter(requirements),
        [&](const auto& requirement) { return requirement.kind == Covered::a_case || &part == &first; });
  }
  RunRecord whole{.command = first.command,
                  .started = first.started,
                  .seed = first.seed,
                  .configs = first.configs,
                  .commit = first.commit,
                  .repository = first.repository,
                  .acknowledged = first.acknowledged,
                  .left_out = first.left_out,
                  .shards = first.shard->count,
                  .devices = first.devices,
                  .graph = first.graph};
  for (DeviceRecord& device : whole.devices) device.seconds.clear();
  for (std::int64_t index = 1; index <= whole.shards; ++index) {
    if (!present.contains(index))
      whole.problems.push_back(fmt::format("shard {} of {} is missing", index, whole.shards));
  }
  std::map<std::string, std::int64_t> case_positions;
  for (RunRecord& part : parts) add_part(part, whole, case_positions);
  std::ranges::stable_sort(whole.results, {}, [&](const Result& result) {
    return std::pair(&whole.device_of(result), case_positions[result.case_id]);
  });
  whole.complete = whole.problems.empty();
  if (whole.complete) whole.problems = coverage_gaps(whole, requirements);
  return whole;
}

}  // namespace fuselab
