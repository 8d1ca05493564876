#include "harness/device/remote_host.h"

#include <fmt/format.h>

#include <utility>

namespace fuselab {
namespace {

// A login script may print anything, so each answer is a line that starts with this.
constexpr std::string_view kAnswer = "fuselab-answer:";
// A launcher may wait in a queue.
constexpr double kSecondsToAnswer = 900;

// Keeps the cache there within its limit, and tells of the machine.
constexpr std::string_view kGreeting =
    R"sh(umask 077; cache="${{XDG_CACHE_HOME:-$HOME/.cache}}/fuselab"; mkdir -p "$cache/workers" && [ -O "$cache/workers" ] || exit; )sh"
    R"sh(find "$cache/workers" -type f -mtime +30 -exec rm -f {{}} +; )sh"
    R"sh([ "$(du -sk "$cache" | cut -f1)" -le {1} ] || rm -rf "$cache/pocl" "$cache/nvidia"; )sh"
    R"sh(printf '\n{0}%s\n' "$(uname -m)" "$(getconf GNU_LIBC_VERSION)" "$cache")sh";
constexpr std::string_view kEmulatorQuestion = R"sh( "$({} --version 2>/dev/null | head -n 1)")sh";

// The shell has read the whole line before it answers, so the bytes that follow are left for `head`.
constexpr std::string_view kUpload =
    R"sh(file={1}; if [ -x "$file" ]; then touch "$file"; printf '\n{0}there\n'; else umask 077; mkdir -p "${{file%/*}}" && )sh"
    R"sh(part=$(mktemp "$file.XXXXXX") && printf '\n{0}send\n' && head -c {2} >"$part" && [ $(wc -c <"$part") = {2} ] && )sh"
    R"sh(chmod 700 "$part" && mv "$part" "$file" && printf '\n{0}there\n' || {{ rm -f "$part"; exit 1; }}; fi)sh";

// The N of the newest "GLIBC_2.N" that a program asks for.
int needed_glibc(const std::string& program) {
  constexpr std::string_view kPrefix = "GLIBC_2.";
  int newest = 0;
  for (std::size_t at = program.find(kPrefix); at != std::string::npos; at = program.find(kPrefix, at + 1))
    newest = std::max(newest, std::atoi(program.c_str() + at + kPrefix.size()));
  return newest;
}

// One connection, while a shell is still at its far end.
class FarShell {
 public:
  FarShell(Names launcher, const std::string& name) : name_(name) {
    launcher.emplace_back("sh");
    process_ = std::make_unique<Process>(Command{launcher});
  }

  void send(std::string_view bytes) {
    process_->write(std::as_bytes(std::span(bytes)), seconds_from_now(kSecondsToAnswer));
  }

  std::string answer() {
    const Clock::time_point deadline = seconds_from_now(kSecondsToAnswer);
    // Byte by byte, since what follows the last answer belongs to the worker.
    for (std::string line(1, '\0'); process_->read(std::as_writable_bytes(std::span(&line.back(), 1)),
                                                   deadline) == Process::Transfer::done;
         line.push_back('\0')) {
      if (line.back() != '\n') continue;
      if (line.starts_with(kAnswer)) return line.substr(kAnswer.size(), line.size() - kAnswer.size() - 1);
      line.clear();
    }
    const std::optional<int> status = process_->wait(seconds_from_now(1));
    std::string cause(trim(process_->take_errors()));
    if (cause.empty())
      cause = status ? fmt::format("the launcher ended with status {} and no message", *status)
                     : "it gave no answer";
    throw WorkerLost(fmt::format("cannot reach {}: {}", name_, cause));
  }

  std::unique_ptr<Process> release() { return std::move(process_); }

 private:
  const std::string& name_;
  std::unique_ptr<Process> process_;
};

class RemoteHost final : public Host {
 public:
  RemoteHost(Names launcher, std::string name, std::int64_t cache_mebibytes)
      : launcher_(std::move(launcher)), name_(std::move(name)), cache_mebibytes_(cache_mebibytes) {}

  bool is_remote() const override { return true; }
  std::string machine() override { return facts().machine; }
  Path cache() override { return facts().cache; }

  std::string emulator(const CpuTarget& target) override {
    const std::string& version = facts().emulators.at(target.emulator);
    if (version.empty())
      throw DeviceError(
          fmt::format("{} has no {} to emulate this CPU. Install it there with apt-get install qemu-user",
                      name_, target.emulator));
    return version;
  }

  Path program(std::string_view name) override {
    const Facts& far = facts();
    // A target's worker runs there natively or under QEMU; the others are for this machine's processor.
    const CpuTarget* target = name == "fuselab-worker" ? native_target(far.machine) : nullptr;
    for (const CpuTarget& one : kCpuTargets) target = name == one.worker ? &one : target;
    if (target != nullptr) {
      require_worker(*target);
    } else if (far.machine != this_machine()) {
      throw DeviceError(fmt::format("{} has an {} processor, and this fuselab has no {} for that", name_,
                                    far.machine, name));
    }
    const std::string local(target != nullptr ? target->worker : name);
    const std::scoped_lock lock(mutex_);
    const auto upload = uploads_.try_emplace(local).first;
    if (upload->second.content.empty()) {
      std::string content = read_file(program_folder() / local);
      if (target == nullptr || is_native(*target)) require_glibc(needed_glibc(content));
      upload->second = {Path(far.cache) / "workers" / (local + "-" + hash_text(content).substr(0, 16)),
                        std::move(content)};
    }
    return upload->second.path;
  }

  // Each connection may end on another node or in a new container, so each makes sure of its programs.
  std::unique_ptr<Process> start(const Command& command) override {
    FarShell shell(launcher_, name_);
    for (const Upload* upload : uploads_for(command)) {
      shell.send(fmt::format(kUpload, kAnswer, shell_quote(upload->path.string()), upload->content.size()) +
                 "\n");
      while (shell.answer() == "send") shell.send(upload->content);
    }
    Names words{"env"};
    for (const auto& [name, value] : command.environment) words.push_back(fmt::format("{}={}", name, value));
    words.insert(words.end(), command.arguments.begin(), command.arguments.end());
    shell.send(fmt::format("printf '\\n{}\\n'; exec {}\n", kAnswer, shell_command(words)));
    shell.answer();
    return shell.release();
  }

 private:
  struct Facts {
    std::string machine;
    std::string libc;
    std::string cache;
    // By program; empty for one that is not there.
    std::map<std::string_view, std::string> emulators{};
  };
  struct Upload {
    Path path;
    std::string content;
  };

  const Facts& facts() {
    const std::scoped_lock lock(facts_mutex_);
    if (facts_) return *facts_;
    try {
      FarShell shell(launcher_, name_);
      std::string greeting = fmt::format(kGreeting, kAnswer, cache_mebibytes_ << 10U);
      for (const CpuTarget& target : kCpuTargets) greeting += fmt::format(kEmulatorQuestion, target.emulator);
      shell.send(greeting + "\n");
      Facts far{shell.answer(), shell.answer(), shell.answer()};
      for (const CpuTarget& target : kCpuTargets) far.emulators[target.emulator] = shell.answer();
      return facts_.emplace(far);
    } catch (const WorkerLost& error) {
      // A machine that has never answered is more likely misspelt than restarting.
      throw DeviceError(error.what());
    }
  }

  void require_glibc(int needed) {
    constexpr std::string_view kPrefix = "glibc 2.";
    const std::string& libc = facts().libc;
    if (libc.starts_with(kPrefix) && std::atoi(libc.c_str() + kPrefix.size()) >= needed) return;
    throw DeviceError(fmt::format(
        "{} has {}, and the worker needs glibc 2.{} or newer. Build fuselab on a system as old as that one",
        name_, libc.empty() ? "no glibc" : libc + ", which is too old", needed));
  }

  std::vector<const Upload*> uploads_for(const Command& command) {
    const std::scoped_lock lock(mutex_);
    std::vector<const Upload*> needed;
    for (const auto& [name, upload] : uploads_) {
      const auto names_it = [&, &path = upload.path](const std::string& word) {
        return word.ends_with(path.filename().string());
      };
      if (!upload.content.empty() && std::ranges::any_of(command.arguments, names_it))
        needed.push_back(&upload);
    }
    return needed;
  }

  Names launcher_;
  std::string name_;
  std::int64_t cache_mebibytes_;
  std::mutex facts_mutex_;
  std::optional<Facts> facts_;
  std::mutex mutex_;
  std::map<std::string, Upload> uploads_;
};

}  // namespace

std::shared_ptr<Host> remote_host(const Names& launcher, const std::string& name,
                                  std::int64_t cache_mebibytes) {
  return std::make_shared<RemoteHost>(launcher, name, cache_mebibytes);
}

Names ssh_launcher(const std::string& destination) {
  if (destination.starts_with('-') || destination.find_first_of(" \t\n") != std::string::npos)
    throw InputError("--remote: expected [USER@]HOST, not '" + destination +
                     "'; ssh's options belong in its config, or in --via");
  // Workers start in the background, where ssh cannot ask for a password; and a dead line must show.
  return {"ssh",
          "-T",
          "-oBatchMode=yes",
          "-oConnectTimeout=20",
          "-oServerAliveInterval=10",
          "-oServerAliveCountMax=6",
          "--",
          destination};
}

Names launcher_words(const std::string& command) {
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
  return words;
}

}  // namespace fuselab
