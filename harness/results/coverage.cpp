#include "harness/results/coverage.h"

#include <fmt/format.h>

#include <set>

namespace fuselab {
namespace {

using CaseOnDevice = std::pair<std::string_view, std::string_view>;

const Names& duty_kinds() {
  static const Names names{"case", "kernel", "device"};
  return names;
}

// For `tune`: the cases on each device where something ran and nothing has won.
std::set<CaseOnDevice> without_winner(const RunRecord& run) {
  std::set<CaseOnDevice> open;
  for (const Result& result : run.results) {
    if (result.status != Status::skipped) open.emplace(result.case_id, result.device);
  }
  for (const Result* winner : winners_of(run)) open.erase({winner->case_id, winner->device});
  return open;
}

}  // namespace

Names unmet_duties(const RunRecord& run, const std::vector<Duty>& duties) {
  using Key = std::pair<Duty::Kind, std::string_view>;
  std::set<Key> checked;
  std::map<Key, std::string_view> reasons;
  for (const Result& result : run.results) {
    for (const Key& key :
         {Key{Duty::Kind::of_case, result.case_id}, Key{Duty::Kind::of_kernel, result.source_hash},
          Key{Duty::Kind::of_device, run.device_of(result).key}}) {
      if (result.status != Status::skipped) {
        checked.insert(key);
      } else {
        reasons.try_emplace(key, result.fault_message);
      }
    }
  }
  Names problems;
  for (const Duty& duty : duties) {
    const Key key{duty.kind, duty.key};
    if (!checked.contains(key)) {
      problems.push_back(fmt::format("nothing was checked {}: {}", duty.subject,
                                     reasons.contains(key) ? reasons.at(key) : duty.otherwise));
    }
  }
  for (const auto& [c, device] : run.command == "tune" ? without_winner(run) : std::set<CaseOnDevice>{})
    problems.push_back(
        fmt::format("{} has no winner on {}: no variant both passed and was timed", c, device));
  return problems;
}

Json duties_json(const std::vector<Duty>& duties) {
  Json list = Json::array();
  for (const Duty& duty : duties) {
    list.push_back({{"of", duty_kinds()[static_cast<std::size_t>(duty.kind)]},
                    {"key", duty.key},
                    {"subject", duty.subject},
                    {"otherwise", duty.otherwise}});
  }
  return list;
}

std::vector<Duty> read_duties(const JsonNode& list) {
  std::vector<Duty> duties;
  for (const JsonNode& node : list.elements()) {
    duties.push_back({static_cast<Duty::Kind>(node.at("of").one_of(duty_kinds(), "duty")),
                      node.at("key").text(), node.at("subject").text(), node.at("otherwise").text()});
  }
  return duties;
}

bool fails_the_run(const RunRecord& run) {
  const bool is_tuning = run.command == "tune";
  const std::set<CaseOnDevice> open = is_tuning ? without_winner(run) : std::set<CaseOnDevice>{};
  return std::ranges::any_of(run.results, [&](const Result& result) {
    return is_failure(result.status) && !result.known_failure &&
           (!is_tuning || open.contains({result.case_id, result.device}));
  });
}

}  // namespace fuselab
