#include "harness/device/worker/launch_checker.h"

#include <gtest/gtest.h>

#include <cstring>

namespace fuselab::worker {
namespace {

constexpr std::int64_t kCopiedBytes = 64;

// Copies its first buffer to its second in memory of its own, and then flips one byte if it is told to.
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
  void run(const std::string& /*program*/, const Call& /*call*/) override {
    std::memcpy(&at(1, 0), &at(0, 0), kCopiedBytes);
    if (stray_) at(stray_->buffer, stray_->offset) ^= std::byte{1};
  }
  std::int64_t measure(const std::string& /*program*/, const Call& /*call*/, bool /*cold*/) override {
    return 0;
  }
  std::int64_t measure_copy(std::int64_t /*bytes*/) override { return 0; }

 private:
  std::byte& at(std::size_t buffer, std::int64_t offset) {
    return own_[buffer].at(placed_[buffer].guard + offset);
  }

  std::optional<Stray> stray_;
  std::vector<Placed> placed_;
  std::vector<Bytes> own_;
};

protocol::Verdict check_copy(std::optional<CopyingDevice::Stray> stray) {
  constexpr std::int64_t kCount = kCopiedBytes / 4;
  const std::vector<double> ones(kCount, 1);
  protocol::Tensors tensors{{Tensor(DType::f32, ones)},
                            {Expected{DType::f32, ones, std::vector<double>(kCount), {}}}};
  const Box box{0, {kCount, 1, 1, 1, 1, 1}};
  const Buffer src{"src", DType::f32, 0, -1, kCopiedBytes, Shape(kMaxRank, 4), box, box};
  Buffer dst = src;
  std::swap(dst.input, dst.output);
  CopyingDevice device(stray);
  LaunchChecker checker(device);
  checker.keep(std::move(tensors));
  return checker.check(
      {.launch = {"copy", {src, dst}, {}, {Call{}}}, .launches = 2, .guard_page_alignment = 1});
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
