#pragma once

#include "helpers.h"

namespace fuselab {

struct Array {
  Shape shape;
  List values;
  // ONNX's number for the element type.
  int type = 0;
};

// One of ONNX's test cases whose model is a single operation.
struct OnnxVector {
  std::string name;
  std::string op;
  std::int64_t opset = 0;
  std::map<std::string, List> attributes;
  bool pads_to_same = false;
  // An optional input that is left out has no values.
  std::vector<Array> inputs;
  Array output;

  double attribute(const std::string& key, double fallback) const {
    return attributes.contains(key) ? attributes.at(key).at(0) : fallback;
  }
  bool has_input(std::size_t index) const { return index < inputs.size() && !inputs[index].values.empty(); }
  double scalar(std::size_t index, double fallback) const {
    return has_input(index) ? inputs[index].values[0] : fallback;
  }
};

// Those of Debian's libonnx-testdata whose operation is one of `ops`.
std::vector<OnnxVector> load_onnx_vectors(const Names& ops);

// With its axes in another order, as numpy.transpose gives it.
Array transposed(const Array& array, const std::vector<std::size_t>& order);

}  // namespace fuselab
