#include "harness/device/worker/held_tensors.h"

#include <cfenv>

#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

constexpr std::int64_t kElementsOfPiece = 1 << 21;

// Loading a kernel that was built with -ffast-math makes the whole process flush subnormal values.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace

HeldTensors::HeldTensors(const protocol::TestData& data)
    : recipe_(data.recipe), tensors_(data.tensors ? data.tensors : made_) {
  if (recipe_) {
    const DefaultFloatingPoint environment;
    facts_ = draw_inputs(*recipe_, made_->inputs);
  }
  for (const Expected& output : tensors_->outputs) periods_.push_back(output.size());
  if (recipe_ && !recipe_->inputs_only) {
    const std::vector<TensorSpec> specs = recipe_->c->op->tensors(*recipe_->c);
    for (const TensorSpec& output : std::span(specs).subspan(inputs().size()))
      periods_.push_back(output.size());
    piece_.count = ceil_div(std::ranges::max(periods_), kElementsOfPiece);
    compute(0);
  }
  for (const Tensor& input : inputs()) bytes_ += std::ssize(input.bytes);
  // A checker keeps a copy of the last right output, and one without gaps.
  for (std::size_t output = 0; output < outputs(); ++output) {
    const Expected& expected = tensors_->outputs[output];
    bytes_ += 16 * expected.size() + 2 * period(output) * traits(expected.dtype).bytes;
  }
  status().held_bytes += bytes_;
}

HeldTensors::~HeldTensors() { status().held_bytes -= bytes_; }

void HeldTensors::compute(std::int64_t piece) {
  const DefaultFloatingPoint environment;
  piece_.number = piece;
  compute_outputs(*recipe_, facts_, *made_, piece_);
}

void HeldTensors::for_each_piece(std::size_t output,
                                 const std::function<void(std::int64_t, const Expected&)>& visit) {
  for (std::int64_t piece = 0; piece < piece_.count; ++piece) {
    if (piece != piece_.number) compute(piece);
    visit(piece_.of(period(output)).begin, tensors_->outputs[output]);
  }
}

}  // namespace fuselab::worker
