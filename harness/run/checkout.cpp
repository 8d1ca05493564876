#include "harness/run/checkout.h"

#include <regex>

#include "harness/support/process.h"

namespace fuselab {
namespace {

// Empty if git is missing, or has no answer.
std::string ask_git(Names words) try {
  words.insert(words.begin(), "git");
  const Finished git = run_program({words}, 10);
  return git.status == 0 ? std::string(trim(git.output)) : "";
} catch (const StartError&) {
  return "";
}

// A remote's address may hold a user and a token, which must not reach a results file.
std::string web_address(const std::string& remote) {
  static const std::regex web(R"((https?://)(?:.*@)?([\w.:-]+/[\w./~%-]+?)(?:\.git)?/?)");
  static const std::regex ssh(R"((?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/])([\w./~-]+?)(?:\.git)?/?)");
  std::smatch parts;
  if (std::regex_match(remote, parts, web)) return parts.format("$1$2");
  return std::regex_match(remote, parts, ssh) ? parts.format("https://$1/$2") : "";
}

}  // namespace

void note_checkout(RunRecord& run) {
  run.commit = ask_git({"rev-parse", "HEAD"});
  if (!run.commit.empty()) run.repository = web_address(ask_git({"config", "--get", "remote.origin.url"}));
}

Path checkout_root() {
  const Path top = ask_git({"rev-parse", "--show-toplevel"});
  return top.is_absolute() ? top : std::filesystem::current_path();
}

std::string command_in_checkout(Names words, const Path& root) {
  std::error_code ignored;
  const Path shipped = std::filesystem::canonical(program_folder() / "configs", ignored);
  const std::string prefix = root / "";
  for (std::string& word : words) {
    // A model's input is given as NAME=FILE.
    const std::size_t start = word.starts_with('/') ? 0 : word.find('=') + 1;
    if (word.compare(start, prefix.size(), prefix) == 0) {
      word.replace(start, prefix.size(), word[start + prefix.size()] == '-' ? "./" : "");
    } else if (!shipped.empty() && Path(word).parent_path() == shipped) {
      word = Path(word).stem();
    }
  }
  words.front() = "fuselab";
  return shell_command(words);
}

}  // namespace fuselab
