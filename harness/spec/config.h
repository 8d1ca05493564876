#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

using Kernels = std::vector<std::shared_ptr<const Manifest>>;

// One element of a config's "cases".
struct ConfigEntry {
  std::string place;
  std::vector<Case> cases;
  // Each set replaces the lists of the kernels that have those parameters. There is always one.
  std::vector<std::vector<Parameter>> parameters;
};

struct Config {
  Path path;
  std::string name;
  std::vector<ConfigEntry> entries;
  Kernels kernels;
  // Those that the config names, and which must therefore be checked.
  Kernels named_kernels;
};

// Reads configs, and each manifest only once however many of them use it.
class ConfigReader {
 public:
  Config read(const JsonNode& root);

 private:
  void add_kernels(const JsonNode& root, const Operators& own, Config& config);
  std::shared_ptr<const Manifest> named_kernel(const JsonNode& name, const Operators& own);
  void require_own_name(const JsonNode& place, const Operator& op);
  void require_own_name(const std::shared_ptr<const Manifest>& kernel);

  std::map<std::string, const Operator*> operators_;
  std::map<const Operator*, Kernels> builtin_;
  std::map<Path, std::shared_ptr<const Manifest>> by_path_;
  std::map<std::tuple<const Operator*, Backend, std::string>, std::shared_ptr<const Manifest>> by_name_;
};

}  // namespace fuselab
