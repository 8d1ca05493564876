#include "harness/device/remote_host.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "harness/device/far_libraries.h"

namespace fuselab {
namespace {

// Keeps the cache there within its limit, and tells of the machine.
constexpr std::string_view kGreeting = R"sh(cache="${{XDG_CACHE_HOME:-$HOME/.cache}}/fuselab"
advice="Set XDG_CACHE_HOME there to another folder, as in --via 'ssh HOST env XDG_CACHE_HOME=/var/tmp'"
mkdir -p "$cache/workers" && trial=$(mktemp "$cache/workers/XXXXXX") || refuse "$cache cannot be written. $advice"
[ -O "$cache/workers" ] || {{ rm -f "$trial"; refuse "$cache belongs to another user. $advice"; }}
chmod 700 "$trial"; "$trial" </dev/null 2>/dev/null; status=$?; rm -f "$trial"
[ $status != 126 ] || refuse "no program may run from $cache, as on a disk that is mounted noexec. $advice"
find "$cache/workers" -type f -mtime +30 -exec rm -f {{}} +
[ "$(du -sk "$cache" | cut -f1)" -le {0} ] || rm -rf "$cache/pocl" "$cache/nvidia"
answer "$(uname -m)" "$cache"
for loader in /lib/ld-linux*.so* /lib64/ld-linux*.so*; do
  [ -x "$loader" ] || continue
  report=$("$loader" --version </dev/null 2>/dev/null | head -n 1)
  for name in {1}; do "$loader" --list $name </dev/null >/dev/null 2>&1 && report="$report $name"; done
  answer "$loader" "$report"
done
answer '')sh";
constexpr std::string_view kEmulatorQuestion = R"sh(answer "$({} --version 2>/dev/null | head -n 1)")sh";

// Answers with a letter for each file: whether it is there.
constexpr std::string_view kInventory =
    R"sh(set -- {}; touch -c "$@"; found=; for file; do [ -s "$file" ] && found=${{found}}y || found=${{found}}n; done; answer $found)sh";
constexpr std::string_view kUpload =
    R"sh(file={0}; mkdir -p "${{file%/*}}" && part=$(mktemp "$file.XXXXXX") && answer send && head -c {1} >"$part" && )sh"
    R"sh([ $(wc -c <"$part") = {1} ] && chmod 700 "$part" && mv -f "$part" "$file" && answer there || )sh"
    R"sh({{ rm -f "$part"; refuse "$file cannot be written; is the disk full?"; }})sh";
// Once the worker has the connection, its failure to start would look like the connection's loss.
constexpr std::string_view kTrial =
    R"sh(printed=$({} --trial 2>&1 </dev/null) || refuse "the worker does not start (status $?): $printed")sh";

class RemoteHost final : public Host {
 public:
  RemoteHost(FarEnd far, std::int64_t cache_mebibytes, std::string opencl_worker)
      : far_(std::move(far)), cache_mebibytes_(cache_mebibytes), opencl_worker_(std::move(opencl_worker)) {}

  bool is_remote() const override { return true; }
  std::string model() const override { return far_.model; }
  std::string machine() override { return facts().machine; }
  Path cache() override { return facts().cache; }

  std::string emulator(const CpuTarget& target) override {
    const std::string& version = facts().emulators.at(target.emulator);
    if (version.empty())
      throw DeviceError(
          fmt::format("{} has no {} to emulate this CPU. Install it there with apt-get install qemu-user",
                      far_.name, target.emulator));
    return version;
  }

  Path program(std::string_view name) override {
    const std::scoped_lock lock(mutex_);
    auto found = programs_.find(name);
    if (found == programs_.end()) found = programs_.emplace(name, prepare(std::string(name))).first;
    return found->second.files.front().path;
  }

  // Each connection may end on another node or in a new container, so each makes sure of its programs.
  std::unique_ptr<Process> start(const Command& command) override {
    FarShell shell(far_);
    Names words;
    bool runs_worker = false;
    for (const std::string& argument : command.arguments) {
      const Program* sent = program_at(argument);
      if (sent != nullptr) upload(shell, sent->files);
      runs_worker |= sent != nullptr;
      words.push_back((sent != nullptr ? sent->loader_words : "") + shell_quote(argument));
    }
    std::string line = "env";
    for (const auto& [name, value] : command.environment)
      line += " " + shell_quote(fmt::format("{}={}", name, value));
    line += " " + join(words, " ");
    std::unique_lock lock(mutex_);
    const bool needs_trial = runs_worker && !started_.contains(words);
    lock.unlock();
    if (needs_trial) shell.run(fmt::format(kTrial, line));
    shell.run("answer started; exec " + line);
    shell.answer();
    lock.lock();
    if (needs_trial) started_.insert(words);
    return shell.release();
  }

 private:
  struct Facts {
    std::string machine;
    Path cache;
    FarLoaders loaders{};
    // By program; empty for one that is not there.
    std::map<std::string_view, std::string> emulators{};
  };
  struct File {
    Path path;
    std::string content;
  };
  struct Program {
    // The program itself, and then its libraries.
    std::vector<File> files;
    // What comes before its path in a shell's command.
    std::string loader_words{};
  };

  const Facts& facts() {
    const std::scoped_lock lock(facts_mutex_);
    if (facts_) return *facts_;
    try {
      FarShell shell(far_);
      shell.run(fmt::format(kGreeting, cache_mebibytes_ << 10U, fmt::join(kCompilerLibraries, " ")));
      for (const CpuTarget& target : kCpuTargets) shell.run(fmt::format(kEmulatorQuestion, target.emulator));
      Facts far{shell.answer(), shell.answer()};
      for (std::string loader; !(loader = shell.answer()).empty();) far.loaders[loader] = shell.answer();
      for (const CpuTarget& target : kCpuTargets) far.emulators[target.emulator] = shell.answer();
      return facts_.emplace(far);
    } catch (const WorkerLost& error) {
      // A machine that has never answered is more likely misspelt than restarting.
      throw DeviceError(error.what());
    }
  }

  Program prepare(const std::string& name) {
    const CpuTarget* native = native_target(machine());
    if (name == "fuselab-worker" && !opencl_worker_.empty()) return alone(name, opencl_worker_);
    if (name == "fuselab-worker" && native != nullptr) return arm_opencl_worker(*native);
    // A target's worker runs there natively or under QEMU; the others are for this machine's processor.
    for (const CpuTarget& target : kCpuTargets) {
      if (name == target.worker) return with_libraries(name, worker_file(target), &target);
    }
    if (machine() != this_machine()) {
      throw DeviceError(fmt::format("{} has an {} processor, and this fuselab has no {} for that", far_.name,
                                    machine(), name));
    }
    std::string content = read_file(program_folder() / name);
    if (name == "fuselab-worker" && !has_loader(content)) refuse_opencl();
    return with_libraries(name, std::move(content), nullptr);
  }

  // It must have the word size of the system's libraries, which may be 32 bits under a 64-bit Linux.
  Program arm_opencl_worker(const CpuTarget& native) {
    if (std::string content = worker_file(native); has_loader(content))
      return with_libraries("fuselab-worker", std::move(content), &native);
    for (const CpuTarget& other : kCpuTargets) {
      if (!std::filesystem::exists(program_folder() / other.worker)) continue;
      if (std::string content = worker_file(other); has_loader(content))
        return with_libraries("fuselab-worker", std::move(content), &other);
    }
    refuse_opencl();
  }

  [[noreturn]] void refuse_opencl() const {
    throw DeviceError(fmt::format(
        "{} has no glibc, so only a worker that is built for its own C library can load its OpenCL driver. "
        "Build one as docs/remote.md says, and name it with --opencl-worker; NEON kernels need none",
        far_.name));
  }

  bool has_loader(const std::string& program) { return facts().loaders.contains(loader_of(program)); }

  static std::string worker_file(const CpuTarget& target) {
    require_worker(target);
    return read_file(program_folder() / target.worker);
  }

  Path place(const std::string& name, std::string_view content) {
    return cache() / "workers" / (name + "-" + hash_text(content).substr(0, 16));
  }

  Program alone(const std::string& name, std::string content) {
    return {{{place(name, content), std::move(content)}}};
  }

  Program with_libraries(const std::string& name, std::string content, const CpuTarget* target) {
    const std::string loader = loader_of(content);
    Program program = alone(name, std::move(content));
    const bool loads_kernels = target != nullptr && name == target->worker;
    std::string hashes;
    for (const Path& file : libraries_to_send(loader, target, loads_kernels, facts().loaders))
      hashes += hash_text(program.files.emplace_back(File{file.filename(), read_file(file)}).content);
    if (hashes.empty()) return program;
    const Path folder = place("libraries", hashes);
    Path start = loader;
    for (File& file : std::span(program.files).subspan(1)) {
      if (file.path == start.filename()) start = folder / file.path;
      file.path = folder / file.path;
    }
    // The option, unlike the variable, does not reach the programs that a driver starts.
    program.loader_words =
        fmt::format(R"sh({} --library-path {}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" )sh",
                    shell_quote(start.string()), shell_quote(folder.string()));
    return program;
  }

  const Program* program_at(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, program] : programs_) {
      if (program.files.front().path == path) return &program;
    }
    return nullptr;
  }

  static void upload(FarShell& shell, const std::vector<File>& files) {
    Names paths;
    for (const File& file : files) paths.push_back(shell_quote(file.path.string()));
    shell.run(fmt::format(kInventory, join(paths, " ")));
    const std::string found = shell.answer();
    for (std::size_t index = 0; index < files.size(); ++index) {
      if (found.at(index) == 'y') continue;
      shell.run(fmt::format(kUpload, paths[index], files[index].content.size()));
      while (shell.answer() == "send") shell.send(files[index].content);
    }
  }

  FarEnd far_;
  std::int64_t cache_mebibytes_;
  std::string opencl_worker_;
  std::mutex facts_mutex_;
  std::optional<Facts> facts_;
  std::mutex mutex_;
  std::map<std::string, Program, std::less<>> programs_;
  std::set<Names> started_;
};

}  // namespace

std::shared_ptr<Host> remote_host(FarEnd far, std::int64_t cache_mebibytes, const Path& opencl_worker) {
  std::string content = opencl_worker.empty() ? "" : read_file(opencl_worker);
  if (!opencl_worker.empty() && !content.starts_with("\177ELF"))
    throw InputError(
        fmt::format("--opencl-worker: {} is not a Linux or Android program", opencl_worker.string()));
  return std::make_shared<RemoteHost>(std::move(far), cache_mebibytes, std::move(content));
}

FarEnd ssh_far_end(const std::string& destination) {
  if (destination.starts_with('-') || destination.find_first_of(" \t\n") != std::string::npos)
    throw InputError("--remote: expected [USER@]HOST, not '" + destination +
                     "'; ssh's options belong in its config, or in --via");
  // Workers start in the background, where ssh cannot ask for a password; and a dead line must show.
  return {
      .launcher = {"ssh", "-T", "-oBatchMode=yes", "-oConnectTimeout=20", "-oServerAliveInterval=10",
                   "-oServerAliveCountMax=6", "--", destination},
      .name = destination,
      .advice = fmt::format(
          "Its config may say LogLevel QUIET, or the account may have no shell; `ssh -v {} sh` shows more",
          shell_quote(destination))};
}

FarEnd launcher_far_end(const std::string& command) {
  Names words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char character = command[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(character)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (character == quote || (quote == 0 && (character == '\'' || character == '"'))) {
      quote = quote == 0 ? character : '\0';
    } else {
      words.back() +=
          character == '\\' && quote != '\'' && at + 1 < command.size() ? command[++at] : character;
    }
  }
  if (words.empty() || quote != 0)
    throw InputError(
        fmt::format("--via: {}", words.empty() ? "the command is empty" : "a quote is not closed"));
  return {.launcher = words,
          .name = "the far end of --via",
          .advice =
              "It must run the `sh` that is added at its end, and pass standard input on, as `docker exec "
              "-i` does"};
}

}  // namespace fuselab
