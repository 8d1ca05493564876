#include "harness/device/compile/toolchain.h"

namespace fuselab {
namespace {

std::string options_of(const Manifest& kernel) {
  Names options = kernel.options;
  if (kernel.source.self_contained) return join(options, " ");
  options.push_back("-I" + kernel.source.path.parent_path().string());
  for (const Path& folder : kernel.include_folders) options.push_back("-I" + folder.string());
  return join(options, " ");
}

class OpenClToolchain final : public Toolchain {
 public:
  explicit OpenClToolchain(protocol::DeviceInfo device) : device_(std::move(device)) {}

  std::string version() const override { return device_.driver; }

  std::string identity(const Manifest& kernel) const override {
    return join({device_.name, device_.driver, join(device_.features, " "), options_of(kernel)}, "\n");
  }

  Compiled compile(const Manifest& kernel, const std::string& text, const Names& entries,
                   Worker& worker) const override {
    protocol::Reply reply = worker.persist([&] {
      return worker.ask(protocol::Build{text, options_of(kernel), entries});
    });
    if (auto* built = std::get_if<protocol::Built>(&reply)) return std::move(*built);
    if (const auto* refused = std::get_if<protocol::Refused>(&reply)) return BuildFailure{refused->message};
    const auto& died = std::get<protocol::Died>(reply);
    return BuildFailure{"the compiler " + describe(died, worker.timeout_seconds()) + "\n" + worker.printed(),
                        died.cause == protocol::Death::timeout};
  }

 private:
  protocol::DeviceInfo device_;
};

}  // namespace

std::unique_ptr<Toolchain> opencl_toolchain(const Device& device) {
  return std::make_unique<OpenClToolchain>(device.info);
}

}  // namespace fuselab
