#include "harness/device/adb.h"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

namespace fuselab {
namespace {

constexpr double kSecondsForAdb = 60;
// The one folder where adb's shell may both write and run programs.
constexpr const char* kAndroidFolder = "/data/local/tmp";

std::string ask_adb(const Names& words) {
  Command command{{"adb"}};
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  Finished finished;
  try {
    finished = run_program(command, kSecondsForAdb);
  } catch (const StartError& error) {
    throw DeviceError(fmt::format("{}. Install it with apt-get install adb", error.what()));
  }
  if (finished.status == 0) return std::string(trim(finished.output));
  throw DeviceError(fmt::format("`{}` {}: {}", shell_command(command.arguments),
                                finished.status ? "failed" : "gave no answer", trim(finished.output)));
}

std::string model_of(const std::string& serial) {
  // What adb itself has to say comes first.
  const Names lines = split_lines(ask_adb({"-s", serial, "shell", "getprop", "ro.product.model"}));
  return lines.empty() ? "" : printable(lines.back());
}

// By serial number.
std::map<std::string, std::string> attached_states() {
  std::map<std::string, std::string> states;
  for (const std::string& line : split_lines(ask_adb({"devices"}))) {
    if (const Names parts = split(line, '\t'); parts.size() == 2) states[parts[0]] = trim(parts[1]);
  }
  return states;
}

std::string listing_of(const std::map<std::string, std::string>& states) {
  Names entries;
  for (const auto& [serial, state] : states)
    entries.push_back(fmt::format("{} ({})", serial, state == "device" ? model_of(serial) : state));
  return join(entries, ", ");
}

const char* advice_for(const std::string& state) {
  if (state == "unauthorized") return "Unlock it, and allow USB debugging from this computer";
  if (state.starts_with("no permissions")) return "Give your user access to it with a udev rule";
  if (state == "offline") return "Plug it in again, or run adb reconnect offline";
  return "Wait until Android has started on it";
}

}  // namespace

FarEnd adb_far_end(std::string serial) {
  if (const char* named = std::getenv("ANDROID_SERIAL"); serial.empty() && named != nullptr) serial = named;
  const std::map<std::string, std::string> states = attached_states();
  if (states.empty())
    throw DeviceError("adb finds no device. Plug one in and turn on its USB debugging, or use adb connect");
  if (serial.empty() && states.size() > 1)
    throw InputError("--adb: name one of these devices: " + listing_of(states));
  if (serial.empty()) serial = states.begin()->first;
  const auto found = states.find(serial);
  if (found == states.end())
    throw DeviceError(fmt::format("adb has no device {}; it has {}", serial, listing_of(states)));
  if (found->second != "device")
    throw DeviceError(
        fmt::format("adb lists {} as {}. {}", serial, found->second, advice_for(found->second)));
  // Without a terminal, adb passes bytes unchanged, and keeps errors apart.
  return {.launcher = {"adb", "-s", serial, "shell", "-T", "env",
                       fmt::format("XDG_CACHE_HOME={}", kAndroidFolder),
                       fmt::format("TMPDIR={}", kAndroidFolder)},
          .name = serial,
          .advice = "Check its cable, and whether adb devices still lists it",
          .model = model_of(serial)};
}

}  // namespace fuselab
