#pragma once

#include "harness/device/protocol/messages.h"

namespace fuselab::worker {

// A test vector in the worker. Of a huge one, only a piece of the expected values exists at a time.
class HeldTensors {
 public:
  // Makes the tensors, if it is given their recipe.
  explicit HeldTensors(const protocol::TestData& data = {});
  HeldTensors(const HeldTensors&) = delete;
  HeldTensors& operator=(const HeldTensors&) = delete;
  ~HeldTensors();

  const Inputs& inputs() const { return tensors_->inputs; }
  std::size_t outputs() const { return tensors_->outputs.size(); }
  // The elements of an output, after which they repeat.
  std::int64_t period(std::size_t output) const { return periods_.at(output); }
  bool contract_is_wider() const { return tensors_->contract_is_wider; }
  // Visits each piece of the output's expected values, with the index of its first.
  void for_each_piece(std::size_t output, const std::function<void(std::int64_t, const Expected&)>& visit);

 private:
  void compute(std::int64_t piece);

  std::shared_ptr<const Recipe> recipe_;
  InputFacts facts_;
  std::shared_ptr<TestTensors> made_ = std::make_shared<TestTensors>();
  std::shared_ptr<const TestTensors> tensors_;
  Shape periods_;
  Piece piece_;
  std::int64_t bytes_ = 0;
};

}  // namespace fuselab::worker
