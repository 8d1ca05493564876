#include "harness/model/import/onnx_tensor.h"

#include <fstream>

namespace fuselab {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

std::string external_bytes(const TensorProto& proto, const Path& model, double wanted, Names& files) {
  std::map<std::string, std::string> facts;
  for (const auto& fact : proto.external_data()) facts[fact.key()] = fact.value();
  const std::string& location = facts["location"];
  std::error_code error;
  const Path folder = fs::weakly_canonical(fs::absolute(model).parent_path(), error);
  // After following links, so that none leads out either.
  const Path file = fs::weakly_canonical(folder / location, error);
  if (error || Path(location).is_absolute() || *file.lexically_relative(folder).begin() == "..")
    reject("its external data, '{}', leaves the model's folder", location);
  if (!fs::is_regular_file(file, error)) reject("its external data, {}, is missing", file.string());
  const double offset = std::atof(facts["offset"].c_str());
  if (!(offset >= 0 && offset + wanted <= static_cast<double>(fs::file_size(file))))
    reject("its external data, {}, is truncated: it needs {} bytes from offset {}", file.string(), wanted,
           offset);
  if (!facts["length"].empty() && std::atof(facts["length"].c_str()) != wanted)
    reject("its external data has {} bytes, and its shape needs {}", facts["length"], wanted);
  if (!contains(files, file.string())) files.push_back(file);
  std::string bytes(static_cast<std::size_t>(wanted), '\0');
  if (!std::ifstream(file, std::ios::binary)
           .seekg(static_cast<std::streamoff>(offset))
           .read(bytes.data(), std::ssize(bytes)))
    reject("its external data, {}, cannot be read", file.string());
  return bytes;
}

// Floats of every width come as their bits, as they do in raw data.
Exact number_of(std::uint64_t bits, const NumberType& type) {
  if (!type.is_real()) return type.from_bits(bits);
  return type.bits == 64 ? std::bit_cast<double>(bits)
                         : load_element(std::bit_cast<std::array<std::byte, 8>>(bits).data(), 0, type.stored);
}

}  // namespace

const NumberType& onnx_type(std::int64_t number) {
  using enum DType;
  static const std::map<std::int64_t, NumberType> types{
      {TensorProto::FLOAT, {"float", f32, 32}},         {TensorProto::DOUBLE, {"double", f32, 64}},
      {TensorProto::FLOAT16, {"float16", f16, 16}},     {TensorProto::BOOL, {"bool", u8, 1, false}},
      {TensorProto::INT8, {"int8", qasymm8_signed, 8}}, {TensorProto::UINT8, {"uint8", u8, 8, false}},
      {TensorProto::INT16, {"int16", s16, 16}},         {TensorProto::UINT16, {"uint16", s32, 16, false}},
      {TensorProto::INT32, {"int32", s32, 32}},         {TensorProto::UINT32, {"uint32", s32, 32, false}},
      {TensorProto::INT64, {"int64", s32, 64}},         {TensorProto::UINT64, {"uint64", s32, 64, false}}};
  if (types.contains(number)) return types.at(number);
  // ONNX's library may be older than these, which follow BFLOAT16.
  const Names newer{"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",
                    "int4",         "float4e2m1",     "float8e8m0", "uint2",          "int2"};
  const std::int64_t past = number - TensorProto::BFLOAT16 - 1;
  const std::string name = past >= 0 && past < std::ssize(newer)
                               ? newer[past]
                               : to_lower(TensorProto::DataType_Name(static_cast<int>(number)));
  reject("fuselab lacks ONNX's type {}", name.empty() ? std::to_string(number) : name);
}

Value onnx_constant(const TensorProto& proto, const Path& model, Names& files) {
  const NumberType& type = onnx_type(proto.data_type());
  Value value = typed_value(proto.name(), {proto.dims().begin(), proto.dims().end()}, type);
  double count = 1;
  for (const std::int64_t extent : value.shape) count *= extent < 0 ? kInfinity : static_cast<double>(extent);
  const std::int64_t element_bytes = ceil_div(type.bits, 8);
  const bool is_external = proto.data_location() == TensorProto::EXTERNAL;
  const std::string external =
      is_external ? external_bytes(proto, model, count * static_cast<double>(element_bytes), files) : "";
  const std::string& raw = is_external ? external : proto.raw_data();
  // Weights are many, and need no conversion.
  if (type.is_native() && count > 0 &&
      count * static_cast<double>(element_bytes) == static_cast<double>(raw.size())) {
    Tensor tensor(type.stored, 0);
    tensor.bytes = as_bytes(raw);
    value.constant = std::make_shared<Tensor>(std::move(tensor));
    return value;
  }
  Exacts values(proto.float_data().begin(), proto.float_data().end());
  values.insert(values.end(), proto.double_data().begin(), proto.double_data().end());
  for (const std::int32_t bits : proto.int32_data()) values.push_back(number_of(bits, type));
  for (const std::int64_t bits : proto.int64_data()) values.push_back(number_of(bits, type));
  for (const std::uint64_t bits : proto.uint64_data()) values.push_back(number_of(bits, type));
  for (std::int64_t at = 0; at + element_bytes <= std::ssize(raw); at += element_bytes) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &raw[at], element_bytes);
    values.push_back(number_of(bits, type));
  }
  if (static_cast<double>(values.size()) != count)
    reject("it has {} values, which does not suit its shape, {}", values.size(), shape_text(value.shape));
  value.set_constant(std::move(values));
  return value;
}

}  // namespace fuselab
