#include <gmock/gmock.h>

#include "harness/device/discovery.h"
#include "harness/device/worker.h"
#include "harness/gate/sanitizer_report.h"
#include "helpers.h"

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

TestTensors through_a_frame(const TestTensors& sent) {
  return *std::get<TestData>(decode_frame(frame_of(TestData{std::make_shared<TestTensors>(sent)}))).tensors;
}

TEST(Wire, LargeValuesPassInTheirOrder) {
  std::vector<double> values(100'000);
  std::iota(values.begin(), values.end(), 0);
  const TestTensors sent{{Tensor(DType::s32, values), Tensor(DType::u8, std::vector<double>{3})},
                         {{DType::f32, values, {1}, {}}}};
  const TestTensors received = through_a_frame(sent);
  EXPECT_EQ(received.inputs.at(0).bytes, sent.inputs[0].bytes);
  EXPECT_EQ(received.inputs.at(1).values(), std::vector<double>{3});
  EXPECT_EQ(received.outputs.at(0).value, values);
}

TEST(Wire, AMessageComesBackWhole) {
  const TestTensors sent{{Tensor(DType::f16, std::vector<double>{1.5, -2})},
                         {{DType::qasymm8, {7.25}, {0.5}, {7}}}};
  const TestTensors received = through_a_frame(sent);
  EXPECT_EQ(received.inputs.at(0).values(), (std::vector<double>{1.5, -2}));
  EXPECT_EQ(received.outputs.at(0).value, sent.outputs[0].value);
  EXPECT_EQ(received.outputs.at(0).fixed_point, sent.outputs[0].fixed_point);
}

TEST(Wire, IntegersOfAnySizeComeBack) {
  for (const std::int64_t value : Shape{0, 1, -1, 63, 64, -65, 1LL << 40, INT64_MAX, INT64_MIN})
    EXPECT_EQ(std::get<Copy>(decode_frame(frame_of(Copy{value}))).bytes, value);
}

TEST(Wire, ABatchHoldsWhatItsEntriesShareOnce) {
  Case c = parse_case(R"({"op": "conv", "dtype": "qasymm8", "shape": [1, 5, 7, 3], "kernel_size": [3, 2],
      "padding": "same", "out_channels": 4, "activation": "relu6", "range": [-2, 3], "tolerance": {"abs": 1}})");
  c.op->choose_quantization(c, InputKind::ordinary);
  c.spacing["src"] = {3, 5};
  c.edge_values = {0.25};
  const Batch::Entry entry{{.recipe = std::make_shared<Recipe>(Recipe{std::make_shared<Case>(c)})},
                           {.launch = std::make_shared<Launch>()}};
  const Batch batch = std::get<Batch>(decode_frame(frame_of(Batch{{entry, entry}})));
  EXPECT_EQ(*batch.entries.at(0).data.recipe->c, c);
  EXPECT_EQ(batch.entries.at(0).data, batch.entries.at(1).data);
  EXPECT_EQ(batch.entries.at(0).check.launch, batch.entries.at(1).check.launch);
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
