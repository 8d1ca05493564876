#include <gmock/gmock.h>

#include "harness/device/discovery.h"
#include "harness/device/worker.h"
#include "harness/gate/sanitizer_report.h"

namespace fuselab::protocol {
namespace {

Request decode_frame(std::span<const std::byte> frame) {
  return wire::receive<Request>([&](std::span<std::byte> target) {
    if (target.size() > frame.size()) throw wire::Error("the stream ended");
    std::copy_n(frame.begin(), target.size(), target.begin());
    frame = frame.subspan(target.size());
  });
}

template <typename Message>
Bytes frame_of(const Message& message) {
  Bytes frame;
  wire::send<Request>(message, [&](std::span<const std::byte> bytes) {
    frame.insert(frame.end(), bytes.begin(), bytes.end());
  });
  return frame;
}

TEST(Wire, LargeValuesPassInTheirOrder) {
  std::vector<double> values(100'000);
  std::iota(values.begin(), values.end(), 0);
  const protocol::Tensors sent{{Tensor(DType::s32, values), Tensor(DType::u8, std::vector<double>{3})},
                               {{DType::f32, values, {1}, {}}}};
  const auto received = std::get<protocol::Tensors>(decode_frame(frame_of(sent)));
  EXPECT_EQ(received.inputs.at(0).bytes, sent.inputs[0].bytes);
  EXPECT_EQ(received.inputs.at(1).values(), std::vector<double>{3});
  EXPECT_EQ(received.outputs.at(0).value, values);
}

TEST(Wire, AMessageComesBackWhole) {
  const protocol::Tensors sent{{Tensor(DType::f16, std::vector<double>{1.5, -2})},
                               {{DType::qasymm8, {7.25}, {0.5}, {7}}}};
  const auto received = std::get<protocol::Tensors>(decode_frame(frame_of(sent)));
  EXPECT_EQ(received.inputs.at(0).values(), (std::vector<double>{1.5, -2}));
  EXPECT_EQ(received.outputs.at(0).value, sent.outputs[0].value);
  EXPECT_EQ(received.outputs.at(0).fixed_point, sent.outputs[0].fixed_point);
}

TEST(Wire, ADamagedFrameIsAnError) {
  const Bytes frame = frame_of(Build{"source", "options", {"one", "two"}});
  const auto with_header = [&](std::uint32_t type, std::uint64_t length) {
    Bytes changed = frame;
    store_raw(changed.data(), 0, wire::Header{wire::kMagic, type, length});
    return changed;
  };
  const std::size_t whole = frame.size() - sizeof(wire::Header);
  EXPECT_NO_THROW(decode_frame(with_header(2, whole)));
  for (std::size_t length = 0; length < whole; ++length)
    EXPECT_THROW(decode_frame(with_header(2, length)), wire::Error);
  EXPECT_THROW(decode_frame(with_header(99, whole)), wire::Error);
  EXPECT_THROW(decode_frame(as_bytes("hello from a kernel's printf")), wire::Error);
}

TEST(Worker, RefusesAnotherVersionOfTheProtocol) {
  const TemporaryFolder cache;
  const WorkerSettings settings{local_host(cache.path())};
  Worker worker(find_device("opencl", settings), Purpose::check, settings);
  EXPECT_THAT(std::get<Refused>(worker.ask(Hello{kVersion + 1})).message, testing::HasSubstr("protocol"));
}

// Without the plugin, an emulated worker takes the path of Arm hardware: cache eviction and a clock.
TEST(Worker, TimesNeonWithAClockWhenItDoesNotCount) {
  const TemporaryFolder cache;
  const WorkerSettings settings{local_host(cache.path())};
  Worker worker(find_device("neon", settings), Purpose::check, settings);
  EXPECT_GT(std::get<Cost>(worker.ask(Copy{1 << 20})).value, 0);
}

TEST(SanitizerReport, IsFoundAmongAKernelsOwnOutput) {
  EXPECT_FALSE(read_sanitizer_report("Invalid read, says the kernel itself\n"));
  const SanitizerFinding finding =
      read_sanitizer_report(
          "chatter\n\nInvalid read of size 4 at global memory address 0x10\n\tKernel: k\n\tEntity: "
          "Global(4,0,0)\n\tAt line 3 (column 12) of k.cl:\n")
          .value_or(SanitizerFinding{});
  EXPECT_EQ(finding.kind, FaultKind::out_of_bounds);
  EXPECT_THAT(finding.message, testing::HasSubstr("at line 3 (column 12) of k.cl"));
}

}  // namespace
}  // namespace fuselab::protocol
