#pragma once

#include "harness/model/host_evaluation.h"

namespace fuselab {

// How far each of the graph's outputs may lie from the reference's. Worst cases, multiplied through fifty
// layers, would allow anything. So the reference runs again with every node's result moved by its whole
// bound, each element in a random direction, and an output may be off by twice the most that such a draw
// moves any of its elements.
class OutputBounds {
 public:
  using AllowancesOf = std::function<Allowances(const Node&)>;

  // Makes the first draws. `inputs` has the graph's inputs and constants.
  OutputBounds(const Graph& graph, const Tensors& inputs, const Tensors& truth, AllowancesOf allowances_of,
               std::uint64_t seed);

  // A few draws may move a small output by much less than usual, so they do not settle that it is wrong.
  // This makes more, up to a limit, while one of these outputs lies outside its bound.
  void settle(const Tensors& actual);
  // An element that is not a finite number in the reference may be anything.
  Expected expected(std::size_t output) const;

 private:
  void draw();

  const Graph& graph_;
  const Tensors& inputs_;
  const Tensors& truth_;
  AllowancesOf allowances_of_;
  Random random_;
  Reals bounds_;
  int draws_ = 0;
};

}  // namespace fuselab
