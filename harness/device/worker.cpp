#include "harness/device/worker.h"

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "harness/spec/driver_variables.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

using namespace protocol;

// Each loaded program holds a file descriptor and memory.
constexpr std::size_t kMostPrograms = 256;
constexpr std::size_t kMostPutAside = 1024;
constexpr int kMostRetries = 8;
// The memory for the workers of one lane. Each OpenCL worker has a compiler in it.
constexpr std::int64_t kCpuLaneBytes = 128 << 20;
constexpr std::int64_t kOpenClLaneBytes = 512 << 20;

// The worker's supervisor enforces the timeout. This is for when the supervisor itself is stuck, and
// leaves room for every launch of a check on a large tensor.
double backstop_seconds(double timeout) { return 600 + 16 * timeout; }

constexpr double kSecondsForScript = 120;

// A driver needs room in its folder, and to run code from there.
// These get the shared cache's folder, or the one to remove, as $1.
constexpr const char* kMakeFolder = R"sh(for parent in "${TMPDIR:-/tmp}" "$1"; do
  folder=$(mktemp -d "$parent/fuselab-XXXXXX") || continue
  head -c 4194304 /dev/zero >"$folder/room" && : >"$folder/room" && chmod 700 "$folder/room" && "$folder/room" &&
    rm "$folder/room" && printf '\nmade:%s' "$folder" >&2 && exit
  rm -rf "$folder"
done)sh";
constexpr const char* kRemoveFolder = R"sh(rm -rf "$1")sh";
// Only the drivers' own names are removed, since --cache-dir may name a folder that holds other things too.
constexpr const char* kEmptyCache = R"sh(cd "$1" || exit; touch fuselab.emptied
rm -rf pocl/[A-P][A-P]/[A-P][A-P][A-P][A-P][A-P][A-P]* nvidia/[0-9a-f]/[0-9a-f] nvidia/index)sh";
constexpr const char* kFindEmptied = R"sh(find "$1/fuselab.emptied" -mmin -10 -exec echo lately: \; >&2)sh";

// Gives what it prints on standard error.
std::string run_script(Host& host, const char* script, const Path& folder) {
  const std::unique_ptr<Process> shell = host.start({{"sh", "-c", script, "sh", folder}, {{"LC_ALL", "C"}}});
  shell->wait(seconds_from_now(kSecondsForScript));
  return shell->take_errors();
}

}  // namespace

Worker::CleanState::CleanState(Worker& worker) : worker_(worker), before_(worker.own_cache_) {
  if (worker.device_.backend != Backend::opencl) return;
  const std::shared_ptr<Host> host = worker.settings_.host;
  const std::string printed = worker.persist([&] { return run_script(*host, kMakeFolder, host->cache()); });
  const std::size_t mark = printed.rfind("\nmade:");
  if (mark == std::string::npos)
    throw DeviceError(fmt::format("neither TMPDIR nor {} can hold and run the driver's files: {}",
                                  host->cache().string(), trim(printed)));
  worker.stop();
  worker.own_cache_.reset(new Path(split_lines(printed.substr(mark + 6)).at(0)), [host](const Path* made) {
    const std::unique_ptr<const Path> folder(made);
    try {
      std::error_code ignored;
      if (host->is_remote())
        run_script(*host, kRemoveFolder, *folder);
      else
        std::filesystem::remove_all(*folder, ignored);
    } catch (const std::exception&) {
      // A far machine that is gone keeps the folder.
      return;
    }
  });
}

Worker::CleanState::~CleanState() {
  if (worker_.own_cache_ == before_) return;
  worker_.stop();
  worker_.own_cache_ = before_;
}

void Worker::CleanState::blame_cache() {
  Host& host = *worker_.settings_.host;
  if (worker_.own_cache_ == before_) return;
  before_ = worker_.own_cache_;
  worker_.persist([&] { return run_script(host, kEmptyCache, host.cache()); });
}

bool Worker::CleanState::cache_was_emptied() const {
  Host& host = *worker_.settings_.host;
  return !before_ &&
         worker_.persist([&] { return run_script(host, kFindEmptied, host.cache()); }).find("lately:") !=
             std::string::npos;
}

Worker::Worker(Device device, Purpose purpose, WorkerSettings settings)
    : device_(std::move(device)), purpose_(purpose), settings_(std::move(settings)) {}

// After a failed write, the worker's last word may still be there to read.
wire::Sink Worker::sink() {
  throw_if_interrupted();
  return [this, deadline = seconds_from_now(backstop_seconds(settings_.timeout_seconds))](
             std::span<const std::byte> bytes) { process_->write(bytes, deadline); };
}

Reply Worker::receive() {
  const Clock::time_point deadline = seconds_from_now(backstop_seconds(settings_.timeout_seconds));
  Reply reply = Died{};
  bool is_silent = false;
  try {
    reply = wire::receive<Reply>([&](std::span<std::byte> bytes) {
      const Process::Transfer transfer = process_->read(bytes, deadline);
      if (transfer == Process::Transfer::timed_out) reply = Died{.cause = Death::timeout};
      is_silent = transfer != Process::Transfer::done;
      if (is_silent) throw wire::Error("no reply");
    });
  } catch (const wire::Error&) {
    process_->wait(seconds_from_now(0.1));
  }
  printed_ = process_->take_errors();
  const auto* died = std::get_if<Died>(&reply);
  if (died == nullptr) return reply;
  stop();
  // A scheduler or a shutdown sends these, and only a kernel that draws them twice is to blame.
  const bool was_ended = died->cause == Death::lost ||
                         (died->cause == Death::signal &&
                          (died->code == SIGKILL || died->code == SIGTERM || died->code == SIGHUP));
  if ((is_silent && settings_.host->is_remote()) || (was_ended && !is_retry_))
    throw WorkerLost(fmt::format("the connection to the worker was lost{}{}", printed_.empty() ? "" : ": ",
                                 trim(printed_)));
  return reply;
}

void Worker::wait_for_retry(int failures, const WorkerLost& lost) {
  stop();
  if (failures == kMostRetries)
    throw DeviceError(fmt::format("{}; {} more tries ended in the same way", lost.what(), kMostRetries));
  for (const Clock::time_point end = seconds_from_now(0.2 * (1 << failures)); Clock::now() < end;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    throw_if_interrupted();
  }
}

void Worker::give_up(const Reply& reply) {
  stop();
  const auto* refused = std::get_if<Refused>(&reply);
  const auto* died = std::get_if<Died>(&reply);
  if (refused != nullptr) throw DeviceError(refused->message);
  throw DeviceError(fmt::format("the worker {} as it started: {}",
                                describe(died != nullptr ? *died : Died{}, timeout_seconds()),
                                trim(printed_)));
}

Devices Worker::list_devices() {
  stop();
  Command command = worker_command(device_, purpose_, settings_);
  if (own_cache_) {
    for (const char* name : {"POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME", "TMPDIR"})
      command.environment[name] = *own_cache_;
  }
  process_ = settings_.host->start(command);
  const bool is_core_type =
      device_.backend == Backend::neon && !device_.emulated() && !device_.info.processors.empty();
  const bool counts = purpose_ == Purpose::time && device_.emulated();
  Reply reply = exchange(Hello{kVersion, device_.backend, settings_.timeout_seconds, counts,
                               is_core_type ? device_.info.processors : settings_.processors,
                               purpose_ == Purpose::trace});
  auto* listed = std::get_if<Devices>(&reply);
  // PoCL does not start without its cache.
  if (device_.backend == Backend::opencl && !own_cache_ &&
      (listed != nullptr ? listed->devices.empty() : std::holds_alternative<Died>(reply))) {
    CleanState clean(*this);
    const Devices devices = list_devices();
    if (!devices.devices.empty()) clean.blame_cache();
    return devices;
  }
  if (listed == nullptr) give_up(reply);
  // A small board cannot hold workers for each of its processors.
  listed->host_processors = std::clamp<std::int64_t>(
      listed->host_memory_bytes / (device_.backend == Backend::opencl ? kOpenClLaneBytes : kCpuLaneBytes), 1,
      listed->host_processors);
  // This machine's variables are part of each source's hash. A far machine's own make its driver another one.
  for (DeviceInfo& device : listed->devices) {
    if (settings_.host->is_remote() && !device.variables.empty() && device.variables != driver_variables())
      device.driver += " with " + join(device.variables, " ");
  }
  return *listed;
}

void Worker::start() {
  if (process_) return;
  const std::vector<DeviceInfo> devices = list_devices().devices;
  const std::size_t index = purpose_ >= Purpose::trace ? 0 : device_.index;
  // A driver that has failed drops out of the list, and another device takes its number.
  const bool same =
      index < devices.size() && (device_.backend == Backend::neon || purpose_ == Purpose::trace ||
                                 devices[index].name == device_.info.name);
  if (!same) give_up(Refused{Refusal::device_error, device_.info.name + " is no longer there"});
  const Reply reply = exchange(Open{static_cast<std::int32_t>(index)});
  if (!std::holds_alternative<Done>(reply)) give_up(reply);
}

void Worker::stop() {
  process_.reset();
  programs_.clear();
  tensors_ = 0;
  reusable_bytes_ = 0;
  put_aside_.clear();
}

void Worker::make_room_for(std::size_t programs) {
  if (programs_.size() + programs > kMostPrograms) stop();
}

std::vector<Reply> Worker::run(const Batch& batch) {
  std::vector<Reply> replies;
  replies.push_back(ask(batch));
  tensors_ = 0;
  reusable_bytes_ = 0;
  while (replies.size() < batch.entries.size() && !ends_batch(replies.back())) replies.push_back(receive());
  // A driver that has reported a fault cannot be trusted with the next kernel.
  if (const auto* refused = std::get_if<Refused>(&replies.back());
      refused != nullptr && refused->reason == Refusal::device_error)
    stop();
  return replies;
}

Reply Worker::load(const std::string& program, const Bytes& binary) {
  if (programs_.contains(program)) return Done{};
  make_room_for(1);
  Reply reply = ask(Load{program, binary});
  if (std::holds_alternative<Done>(reply)) programs_.insert(program);
  return reply;
}

Reply Worker::keep(std::uint64_t serial, const std::function<TestData()>& data, std::int64_t reusable_bytes) {
  if (tensors_ == serial) return Done{};
  const bool is_there = put_aside_.erase(serial) > 0;
  std::int64_t held = reusable_bytes_;
  for (const auto& [handle, bytes] : put_aside_) held += bytes;
  const bool is_full = held > kMostBytesPutAside ||
                       8 * static_cast<double>(held) > device_.host_memory_bytes ||
                       put_aside_.size() >= kMostPutAside;
  const Swap swap{reusable_bytes_ > 0 && !is_full ? tensors_ : 0, is_there ? serial : 0};
  if (swap.put != 0) put_aside_[swap.put] = reusable_bytes_;
  Reply reply = swap.put != 0 || is_there ? ask(swap) : Done{};
  if (is_full && std::holds_alternative<Done>(reply)) {
    put_aside_.clear();
    reply = ask(Swap{});
  }
  if (!is_there && std::holds_alternative<Done>(reply)) reply = ask(data());
  if (!std::holds_alternative<Done>(reply)) {
    stop();
    return reply;
  }
  tensors_ = serial;
  reusable_bytes_ = reusable_bytes;
  return reply;
}

std::string describe(const Died& died, double timeout_seconds) {
  if (!died.finding.empty()) return died.finding;
  switch (died.cause) {
    case Death::exit:
      return fmt::format("called exit({})", died.code);
    case Death::timeout:
      return fmt::format("did not finish within the timeout of {} s", timeout_seconds);
    case Death::memory:
      return "kept allocating memory, and was stopped";
    case Death::lost:
      return "ended without a word";
    default: {
      const char* name = sigabbrev_np(died.code);
      return name != nullptr ? fmt::format("was killed by SIG{} ({})", name, sigdescr_np(died.code))
                             : fmt::format("was killed by signal {}", died.code);
    }
  }
}

}  // namespace fuselab
