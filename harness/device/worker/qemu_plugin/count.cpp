// A QEMU plugin that counts guest instructions. Distributions ship no plugin header, so the four
// functions that it needs are declared here; they are the same in every version of the API.
#include <dlfcn.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

#include "harness/device/worker/qemu_plugin/markers.h"

using PluginId = std::uint64_t;
struct TranslationBlock;
using Word = std::uint64_t;

extern "C" {
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId id, void (*callback)(PluginId, TranslationBlock*));
void qemu_plugin_register_vcpu_tb_exec_cb(TranslationBlock* block, void (*callback)(unsigned, void*),
                                          int flags, void* data);
std::size_t qemu_plugin_tb_n_insns(const TranslationBlock* block);
void qemu_plugin_register_vcpu_syscall_cb(PluginId id,
                                          void (*callback)(PluginId, unsigned, std::int64_t, Word, Word, Word,
                                                           Word, Word, Word, Word, Word));

// QEMU reads this after the plugin's initialisers have run. QEMU 9.0 brought scoreboards with
// version 2, and refuses anything older.
int qemu_plugin_version = dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new") != nullptr ? 2 : 1;
}

namespace {

// In user mode, each guest thread runs on its own host thread.
thread_local std::uint64_t executed = 0;

void on_execute(unsigned /*cpu*/, void* instructions) {
  executed += reinterpret_cast<std::uintptr_t>(instructions);
}

void on_translate(PluginId /*id*/, TranslationBlock* block) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the callback's data is the number itself.
  void* instructions = reinterpret_cast<void*>(qemu_plugin_tb_n_insns(block));
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, 0, instructions);
}

template <typename... Unused>
void on_system_call(PluginId /*id*/, unsigned /*cpu*/, std::int64_t number, Word descriptor,
                    Unused... /*rest*/) {
  if (number == fuselab::kStartCounting) executed = 0;
  if (number == fuselab::kStopCounting && write(static_cast<int>(descriptor), &executed, sizeof executed) < 0)
    std::abort();
}

}  // namespace

extern "C" int qemu_plugin_install(PluginId id, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
  return 0;
}
