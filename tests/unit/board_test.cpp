#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/device/processor_list.h"
#include "harness/device/remote_host.h"
#include "harness/device/worker/cores.h"
#include "harness/results/clocks.h"

namespace fuselab {
namespace {

// Four Cortex-A55 and two Cortex-A76, as Linux describes them.
class BigLittle : public testing::Test {
 protected:
  BigLittle() {
    std::string info;
    for (int processor = 0; processor < 6; ++processor) {
      info += fmt::format("processor\t: {}\nBogoMIPS\t: 48.00\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n",
                          processor, processor < 4 ? "0xd05" : "0xd0b");
      set(processor, "cpu_capacity", processor < 4 ? "414" : "1024");
      set(processor, "cpufreq/scaling_governor", "ondemand");
      set(processor, "cpufreq/scaling_cur_freq", processor < 4 ? "1800000" : "2400000");
    }
    write_file(root.path() / "proc/cpuinfo", info, false);
  }

  void set(int processor, const char* name, const std::string& value) {
    write_file(root.path() / fmt::format("sys/devices/system/cpu/cpu{}/{}", processor, name), value + "\n",
               false);
  }

  TemporaryFolder root;
};

TEST_F(BigLittle, CoresOfEachDesignAreADeviceAndTheBigOnesComeFirst) {
  const std::vector<worker::CoreType> types =
      worker::core_types(*cpu_target(Backend::neon), {0, 1, 2, 3, 4, 5}, root.path());
  ASSERT_EQ(types.size(), 2);
  EXPECT_EQ(types[0].model, "AArch64 0x41 0xd0b");
  EXPECT_EQ(processor_list_text(types[0].processors), "4-5");
  EXPECT_EQ(worker::core_types(*cpu_target(Backend::neon), {1, 3}, root.path()).at(0).model,
            "AArch64 0x41 0xd05");
}

TEST_F(BigLittle, AClockThatMovesIsAWarning) {
  DeviceRecord device;
  const auto read = [&] { note_clocks(worker::read_clocks({4, 5}, root.path()), device); };
  read();
  set(4, "cpufreq/scaling_cur_freq", "408000");
  read();
  EXPECT_EQ(clock_warning(device), std::nullopt);
  set(5, "cpufreq/scaling_cur_freq", "1608000");
  read();
  EXPECT_THAT(clock_warning(device).value_or(""),
              testing::HasSubstr("1608 to 2400 MHz, under the governor ondemand"));
}

TEST(ProcessorList, IsSpeltAsTasksetDoes) {
  EXPECT_EQ(processor_list_text(read_processor_list("7, 0,4-6")), "0,4-7");
  for (const char* text : {"a", "3-1", "-1", "1-", "1,,2", "1-2x", "99999"})
    EXPECT_THROW(read_processor_list(text), InputError) << text;
}

TEST(Launcher, IsSplitAndNotExpanded) {
  EXPECT_THAT(launcher_far_end(R"( docker  run -v "a b":/c '' \$HOME '$(x)';)").launcher,
              testing::ElementsAre("docker", "run", "-v", "a b:/c", "", "$HOME", "$(x);"));
  EXPECT_THROW(launcher_far_end("srun 'open"), InputError);
  EXPECT_THROW(ssh_far_end("-oProxyCommand=x"), InputError);
}

}  // namespace
}  // namespace fuselab
