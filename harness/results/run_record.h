#pragma once

#include <deque>

#include "harness/results/result.h"

namespace fuselab {

inline constexpr std::string_view kResultsFormat = "fuselab-results";
inline constexpr std::int64_t kResultsVersion = 1;

struct DeviceRecord {
  std::string id;
  std::string key;
  std::string backend;
  std::string name;
  std::string driver;
  bool emulated = false;
  // Bytes read and written for each nanosecond, or for each instruction under emulation; 0 if not measured.
  double copy_rate = 0;
  std::int64_t copy_bytes = 0;
  // Further members of its JSON object, such as the compiler and the features.
  Json details = Json::object();
};

// The whole of a results file.
struct RunRecord {
  // Where it was read from.
  Path file;
  std::string command;
  std::string started;
  std::uint64_t seed = 1;
  bool complete = false;
  Names configs;
  std::string commit;
  double seconds = 0;
  // What makes the run exit 3.
  Names problems;
  // Further members of "run", and of the file's own object.
  Json details = Json::object();
  Json sections = Json::object();
  std::vector<DeviceRecord> devices;
  std::deque<Result> results;

  // Reading has made sure that each result's device is listed.
  const DeviceRecord& device_of(const Result& result) const {
    return *std::ranges::find(devices, result.device, &DeviceRecord::id);
  }
};

bool has_format(const JsonNode& root, std::string_view format);
// These throw InputError for a file that is cut short, of another kind, or of a newer version.
RunRecord read_run(const JsonNode& root);
RunRecord load_run(const Path& file);
std::string run_text(const RunRecord& run);

// For each case on each device, in the file's order: what `tune` chose, or else the fastest that passed.
std::vector<const Result*> winners_of(const RunRecord& run);

}  // namespace fuselab
