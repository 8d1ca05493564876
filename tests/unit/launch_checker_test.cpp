#include <gmock/gmock.h>

#include <cstring>

#include "harness/device/worker/batch_runner.h"

namespace fuselab::worker {
namespace {

constexpr std::int64_t kCopiedBytes = 64;

// Copies a call's first buffer to its second in memory of its own. It then flips one byte if it is told to,
// and the call's third argument is not 0.
class CopyingDevice final : public Device {
 public:
  struct Stray {
    std::size_t buffer;
    std::int64_t offset;
  };

  explicit CopyingDevice(std::optional<Stray> stray) : stray_(stray) {}

  Memory memory() const override { return Memory::device; }
  protocol::Built build(const protocol::Build& /*request*/) override { return {}; }
  void load(const protocol::Load& /*request*/) override {}
  void bind(const std::vector<Placed>& buffers) override {
    placed_ = buffers;
    own_.assign(buffers.size(), {});
  }
  void upload(std::size_t buffer) override {
    const Placed& placed = placed_[buffer];
    own_[buffer].assign(placed.data - placed.guard, placed.data + placed.bytes + placed.guard);
  }
  void download(std::size_t buffer) override {
    std::ranges::copy(own_[buffer], placed_[buffer].data - placed_[buffer].guard);
  }
  void run(const std::string& /*program*/, const Call& call) override {
    const std::vector<Argument>& arguments = call.shares.at(0);
    std::memcpy(&at(arguments[1].buffer, 0), &at(arguments[0].buffer, 0), kCopiedBytes);
    if (stray_ && arguments[2].integer != 0)
      at(arguments[stray_->buffer].buffer, stray_->offset) ^= std::byte{1};
  }
  void run_all(std::span<const ProgramCall> calls) override {
    Device::run_all(calls);
    joint_launches.push_back(calls.size());
  }
  std::int64_t measure(const std::string& /*program*/, const Call& /*call*/, bool /*cold*/) override {
    return 0;
  }
  std::int64_t measure_copy(std::int64_t /*bytes*/) override { return 0; }

  std::vector<std::size_t> joint_launches;

 private:
  std::byte& at(std::size_t buffer, std::int64_t offset) {
    return own_[buffer].at(placed_[buffer].guard + offset);
  }

  std::optional<Stray> stray_;
  std::vector<Placed> placed_;
  std::vector<Bytes> own_;
};

protocol::Batch::Entry copy_of(double value, bool strays) {
  constexpr std::int64_t kCount = kCopiedBytes / 4;
  const std::vector<double> values(kCount, value);
  const TestTensors tensors{{Tensor(DType::f32, values)},
                            {Expected{DType::f32, values, std::vector<double>(kCount), {}}}};
  const Box box{0, {kCount, 1, 1, 1, 1, 1}};
  const Buffer src{"src", DType::f32, 0, -1, kCopiedBytes, Shape(kMaxRank, 4), box, box};
  Buffer dst = src;
  std::swap(dst.input, dst.output);
  Call call;
  call.shares = {{{.buffer = 0}, {.buffer = 1}, {.integer = strays ? 1 : 0}}};
  return {{.tensors = std::make_shared<TestTensors>(tensors)},
          {.launch = std::make_shared<Launch>(Launch{"copy", {src, dst}, {}, {call}}),
           .launches = 2,
           .guard_page_alignment = 1}};
}

protocol::Verdict check_copy(std::optional<CopyingDevice::Stray> stray) {
  const protocol::Batch::Entry entry = copy_of(1, true);
  CopyingDevice device(stray);
  LaunchChecker checker(device);
  checker.keep(std::make_shared<HeldTensors>(entry.data));
  return checker.check(entry.check);
}

// Of a batch of five copies, of which the one at `straying` flips a byte.
std::vector<protocol::Finding> joint_findings(CopyingDevice& device, int straying) {
  protocol::Batch batch{.entries = {}, .jointly = true};
  for (int at = 0; at < 5; ++at) batch.entries.push_back(copy_of(at + 1, at == straying));
  LaunchChecker checker(device);
  std::vector<protocol::Finding> findings;
  BatchRunner(device, checker)
      .run(
          batch, [&](const protocol::Check& check) { return checker.check(check); },
          [&](const protocol::Reply& reply) {
            findings.push_back(std::get<protocol::Verdict>(reply).finding);
          });
  return findings;
}

TEST(JointChecks, ShareOneWaitForEachRoundOfLaunches) {
  CopyingDevice device({});
  EXPECT_EQ(joint_findings(device, -1), std::vector(5, protocol::Finding::none));
  EXPECT_THAT(device.joint_launches, testing::ElementsAre(5, 5));
}

TEST(JointChecks, AFindingIsPinnedToItsCheckAndEndsTheBatch) {
  using enum protocol::Finding;
  for (const auto& [stray, finding] : {std::pair{CopyingDevice::Stray{1, kCopiedBytes}, out_of_bounds},
                                       {{0, 9}, input_modified},
                                       {{1, 3}, mismatch}}) {
    CopyingDevice device(stray);
    EXPECT_THAT(joint_findings(device, 2), testing::ElementsAre(none, none, finding));
  }
}

TEST(DeviceMemory, ARightKernelPasses) { EXPECT_EQ(check_copy({}).finding, protocol::Finding::none); }

TEST(DeviceMemory, AStrayWriteIsFoundAndPlaced) {
  for (const std::size_t buffer : {0, 1}) {
    for (const std::int64_t offset : Shape{-16384, -1, kCopiedBytes, kCopiedBytes + 16383}) {
      const protocol::Verdict verdict = check_copy({{buffer, offset}});
      EXPECT_EQ(std::tuple(verdict.finding, static_cast<std::size_t>(verdict.buffer), verdict.position),
                std::tuple(protocol::Finding::out_of_bounds, buffer, offset));
    }
  }
}

TEST(DeviceMemory, AWriteToAnInputIsFound) {
  const protocol::Verdict verdict = check_copy({{0, 9}});
  EXPECT_EQ(std::pair(verdict.finding, verdict.position),
            std::pair(protocol::Finding::input_modified, std::int64_t{2}));
}

}  // namespace
}  // namespace fuselab::worker
