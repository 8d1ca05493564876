#include <gmock/gmock.h>

#include "harness/check/sanitizer_report.h"
#include "harness/device/discovery.h"
#include "harness/device/worker.h"
#include "harness/measure/sampling.h"

namespace fuselab {
namespace {

using namespace protocol;

Request decode_frame(std::span<const std::byte> frame) {
  return wire::receive<Request>([&](std::span<std::byte> target) {
    if (target.size() > frame.size()) throw wire::Error("the stream ended");
    std::copy_n(frame.begin(), target.size(), target.begin());
    frame = frame.subspan(target.size());
  });
}

TEST(Wire, AMessageComesBackWhole) {
  const Tensors sent{{Tensor(DType::f16, std::vector<double>{1.5, -2})},
                     {{DType::qasymm8, {7.25}, {0.5}, {7}}}};
  const auto received = std::get<Tensors>(decode_frame(wire::encode<Request>(sent)));
  EXPECT_EQ(received.inputs.at(0).values(), (std::vector<double>{1.5, -2}));
  EXPECT_EQ(received.outputs.at(0).value, sent.outputs[0].value);
  EXPECT_EQ(received.outputs.at(0).fixed_point, sent.outputs[0].fixed_point);
}

TEST(Wire, ADamagedFrameIsAnError) {
  const Bytes frame = wire::encode<Request>(Build{"source", "options", {"one", "two"}});
  const std::span payload = std::span(frame).subspan(sizeof(wire::Header));
  for (std::size_t length = 0; length < payload.size(); ++length)
    EXPECT_THROW(wire::decode<Request>(2, payload.first(length)), wire::Error);
  EXPECT_THROW(wire::decode<Request>(99, payload), wire::Error);
  EXPECT_THROW(decode_frame(as_bytes("hello from a kernel's printf")), wire::Error);
}

TEST(Worker, RefusesAnotherVersionOfTheProtocol) {
  const TemporaryFolder cache;
  const WorkerSettings settings{cache.path()};
  Worker worker(find_device("opencl", settings), Purpose::check, settings);
  EXPECT_THAT(std::get<Refused>(worker.ask(Hello{kVersion + 1})).message, testing::HasSubstr("protocol"));
}

// Without the plugin, an emulated worker takes the path of Arm hardware: cache eviction and a clock.
TEST(Worker, TimesNeonWithAClockWhenItDoesNotCount) {
  const TemporaryFolder cache;
  const WorkerSettings settings{cache.path()};
  Worker worker(find_device("neon", settings), Purpose::check, settings);
  EXPECT_GT(std::get<Cost>(worker.ask(Copy{1 << 20})).value, 0);
}

TEST(Sampling, KeepsEachReportedTimeAfterTheWarmUp) {
  std::int64_t next = 1000;
  const Samples samples = sample_times([&] { return next++; });
  ASSERT_EQ(samples.size(), 15);
  EXPECT_EQ(samples.front(), 1002);
  EXPECT_EQ(median(samples), 1009);
  EXPECT_THROW(
      sample_times([&]() -> std::int64_t { return ++next < 1022 ? next : throw std::range_error("lost"); }),
      std::range_error);
}

TEST(SanitizerReport, IsFoundAmongAKernelsOwnOutput) {
  EXPECT_FALSE(read_sanitizer_report("Invalid read, says the kernel itself\n"));
  const SanitizerFinding finding =
      read_sanitizer_report(
          "chatter\n\nInvalid read of size 4 at global memory address 0x10\n\tKernel: k\n\tEntity: "
          "Global(4,0,0)\n\tAt line 3 (column 12) of k.cl:\n")
          .value_or(SanitizerFinding{});
  EXPECT_EQ(finding.kind, "out_of_bounds");
  EXPECT_THAT(finding.message, testing::HasSubstr("at line 3 (column 12) of k.cl"));
}

}  // namespace
}  // namespace fuselab
