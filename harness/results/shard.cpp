#include "harness/results/shard.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <sstream>

namespace fuselab {
namespace {

constexpr std::int64_t kMostShards = 100000;

struct Part {
  Shard shard;
  RunRecord run;
};

Part part_of(RunRecord run) {
  const std::optional<JsonNode> node = JsonNode::of(run.details, run.file).find("shard");
  if (!node) throw InputError(run.file.string() + ": this is not a shard: it was not run with --shard");
  const std::int64_t count = node->at("count").whole(1, kMostShards);
  return {
      {node->at("index").whole(1, count), count, node->at("work").text(), read_duties(node->at("duties"))},
      std::move(run)};
}

std::string devices_text(const RunRecord& run) {
  std::set<std::string> devices;
  for (const DeviceRecord& device : run.devices)
    devices.insert(fmt::format("{} ({})", device.key, device.driver));
  return join({devices.begin(), devices.end()}, ", ");
}

void require_match(const Part& first, const Part& other) {
  // An incomplete shard may lack a device, but must not have another.
  const auto is_known = [&](const DeviceRecord& device) {
    return std::ranges::any_of(first.run.devices, [&](const DeviceRecord& own) {
      return own.key == device.key && own.driver == device.driver;
    });
  };
  const bool has_same_devices = std::ranges::all_of(other.run.devices, is_known) &&
                                (!other.run.complete || other.run.devices.size() == first.run.devices.size());
  const std::string cause =
      other.shard.count != first.shard.count
          ? fmt::format("it is one of {} shards, not of {}", other.shard.count, first.shard.count)
      : other.run.command != first.run.command
          ? fmt::format("it is of `{}`, not of `{}`", other.run.command, first.run.command)
      : other.run.seed != first.run.seed
          ? fmt::format("its seed is {}, not {}", other.run.seed, first.run.seed)
      : other.shard.work != first.shard.work ? "its config, kernel sources or options are others"
      : !has_same_devices
          ? fmt::format("it ran on {}, not on {}", devices_text(other.run), devices_text(first.run))
          : "";
  if (!cause.empty())
    throw InputError(fmt::format("{}: this shard does not match {}: {}", other.run.file.string(),
                                 first.run.file.string(), cause));
}

void add_part(Part& part, RunRecord& whole, std::map<std::string, std::int64_t>& case_positions) {
  whole.started = std::min(whole.started, part.run.started);
  whole.seconds += part.run.seconds;
  if (!part.run.complete) {
    whole.problems.push_back(fmt::format("shard {} of {} is incomplete: {}: {}", part.shard.index,
                                         part.shard.count, part.run.file.string(),
                                         join(part.run.problems, "; ")));
  }
  // Cases were dealt out in turn.
  std::int64_t position = part.shard.index;
  for (const Duty& duty : part.shard.duties) {
    if (duty.kind == Duty::Kind::of_case)
      case_positions[duty.key] = std::exchange(position, position + part.shard.count);
  }
  for (Result& result : part.run.results) {
    const DeviceRecord& own = part.run.device_of(result);
    DeviceRecord& device = *std::ranges::find(whole.devices, own.key, &DeviceRecord::key);
    if (device.copy_rate == 0)
      std::tie(device.copy_rate, device.copy_bytes) = std::pair(own.copy_rate, own.copy_bytes);
    whole.results.push_back(on_device(std::move(result), device.id));
  }
}

}  // namespace

std::optional<Shard> read_shard(const std::string& text) {
  if (text.empty()) return std::nullopt;
  Shard shard;
  char slash = 0;
  std::istringstream parts(text);
  if (!(parts >> shard.index >> slash >> shard.count) || slash != '/' || parts >> slash || shard.index < 1 ||
      shard.index > shard.count || shard.count > kMostShards)
    throw InputError(
        fmt::format("--shard: expected I/N, with I from 1 to N and N up to {}, not '{}'", kMostShards, text));
  return shard;
}

Json shard_json(const Shard& shard) {
  return {{"index", shard.index},
          {"count", shard.count},
          {"work", shard.work},
          {"duties", duties_json(shard.duties)}};
}

RunRecord merge_shards(std::vector<RunRecord> runs) {
  std::vector<Part> parts;
  parts.reserve(runs.size());
  for (RunRecord& run : runs) parts.push_back(part_of(std::move(run)));
  std::ranges::stable_sort(parts, {}, [](const Part& part) { return part.shard.index; });
  const Part& first =
      *std::ranges::max_element(parts, {}, [](const Part& part) { return part.run.devices.size(); });
  std::map<std::int64_t, const Part*> present;
  std::vector<Duty> duties;
  for (const Part& part : parts) {
    require_match(first, part);
    if (const Part* other = present.try_emplace(part.shard.index, &part).first->second; other != &part) {
      throw InputError(fmt::format("shard {} of {} is doubled: it is in {} and in {}", part.shard.index,
                                   part.shard.count, other->run.file.string(), part.run.file.string()));
    }
    std::ranges::copy_if(part.shard.duties, std::back_inserter(duties), [&](const Duty& duty) {
      return duty.kind == Duty::Kind::of_case || &part == &first;
    });
  }

  RunRecord whole{{},
                  first.run.command,
                  first.run.started,
                  first.run.seed,
                  false,
                  first.run.configs,
                  first.run.commit,
                  0,
                  {},
                  {{"shards", first.shard.count}},
                  Json::object(),
                  first.run.devices,
                  {}};
  for (DeviceRecord& device : whole.devices) device.details.erase("seconds");
  for (std::int64_t index = 1; index <= first.shard.count; ++index) {
    if (!present.contains(index))
      whole.problems.push_back(fmt::format("shard {} of {} is missing", index, first.shard.count));
  }
  std::map<std::string, std::int64_t> case_positions;
  for (Part& part : parts) add_part(part, whole, case_positions);
  std::ranges::stable_sort(whole.results, {}, [&](const Result& result) {
    return std::pair(&whole.device_of(result), case_positions[result.case_id]);
  });
  whole.complete = whole.problems.empty();
  if (whole.complete) whole.problems = unmet_duties(whole, duties);
  return whole;
}

}  // namespace fuselab
