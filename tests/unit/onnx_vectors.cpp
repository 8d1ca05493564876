#include "onnx_vectors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include "harness/spec/npy.h"

namespace fuselab {
namespace {

template <typename Message>
Message read_message(const Path& file) {
  Message message;
  if (!message.ParseFromString(read_file(file))) throw std::runtime_error("cannot parse " + file.string());
  return message;
}

// The raw data is what a .npy file holds, so its reader knows every element type.
Array to_array(const onnx::TensorProto& tensor) {
  const std::map<int, const char*> names{{1, "f4"}, {2, "u1"},  {3, "i1"},  {4, "u2"},  {5, "i2"}, {6, "i4"},
                                         {7, "i8"}, {10, "f2"}, {11, "f8"}, {12, "u4"}, {13, "u8"}};
  const std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                         names.at(tensor.data_type()), fmt::join(tensor.dims(), ","));
  const NpyArray array = parse_npy(std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) +
                                   '\0' + header + tensor.raw_data());
  return {array.shape, array.values, tensor.data_type()};
}

void read_attributes(const onnx::NodeProto& node, OnnxVector& vector) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    List values(attribute.ints().begin(), attribute.ints().end());
    if (attribute.has_f()) values = {attribute.f()};
    if (attribute.has_i()) values = {static_cast<double>(attribute.i())};
    vector.pads_to_same |= attribute.s().starts_with("SAME");
    vector.attributes[attribute.name()] = values;
  }
}

std::optional<OnnxVector> load_vector(const Path& folder, const Names& ops) {
  const auto model = read_message<onnx::ModelProto>(folder / "model.onnx");
  const onnx::GraphProto& graph = model.graph();
  // PyTorch exports a linear layer without a bias as a transpose and a product.
  const bool is_linear =
      graph.node_size() == 2 && graph.node(0).op_type() == "Transpose" && graph.node(1).op_type() == "MatMul";
  if (graph.node_size() != 1 && !is_linear) return std::nullopt;
  const onnx::NodeProto& node = *graph.node().rbegin();
  if (!contains(ops, node.op_type()) || !graph.input(0).type().has_tensor_type()) return std::nullopt;
  // Later types, such as floats of eight bits, are none of fuselab's.
  for (const onnx::ValueInfoProto& value : {graph.input(0), graph.output(0)}) {
    if (value.type().tensor_type().elem_type() > onnx::TensorProto::UINT64) return std::nullopt;
  }
  // Nor is quantization by blocks.
  if (folder.filename().string().find("_blocked") != std::string::npos) return std::nullopt;

  std::map<std::string, Array> arrays;
  for (const onnx::TensorProto& tensor : graph.initializer()) arrays[tensor.name()] = to_array(tensor);
  int next_file = 0;
  const auto data = [&](const std::string& name) {
    return to_array(read_message<onnx::TensorProto>(folder / "test_data_set_0" / (name + ".pb")));
  };
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!arrays.contains(input.name())) arrays[input.name()] = data(fmt::format("input_{}", next_file++));
  }
  if (is_linear) arrays[graph.node(0).output(0)] = transposed(arrays.at(graph.node(0).input(0)), {1, 0});

  OnnxVector vector{folder.filename(), node.op_type(), model.opset_import(0).version(), {}, false, {},
                    data("output_0")};
  for (const std::string& name : node.input()) vector.inputs.push_back(arrays[name]);
  read_attributes(node, vector);
  return vector;
}

}  // namespace

Array transposed(const Array& array, const std::vector<std::size_t>& order) {
  Array result{{}, array.values, array.type};
  for (const std::size_t axis : order) result.shape.push_back(array.shape[axis]);
  for (std::int64_t index = 0; index < std::ssize(array.values); ++index) {
    const Shape at = coordinates_of(index, array.shape);
    std::int64_t target = 0;
    for (const std::size_t axis : order) target = target * array.shape[axis] + at[axis];
    result.values[target] = array.values[index];
  }
  return result;
}

std::vector<OnnxVector> load_onnx_vectors(const Names& ops) {
  std::vector<OnnxVector> vectors;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(ONNX_TEST_DATA)) {
    if (entry.path().filename() != "model.onnx") continue;
    if (std::optional<OnnxVector> vector = load_vector(entry.path().parent_path(), ops))
      vectors.push_back(std::move(*vector));
  }
  return vectors;
}

}  // namespace fuselab
