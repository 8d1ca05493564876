#include "harness/model/import/onnx_tensor.h"

#include <fmt/format.h>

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
    throw CaseError("", fmt::format("its external data, '{}', leaves the model's folder", location));
  if (!fs::is_regular_file(file, error))
    throw CaseError("", fmt::format("its external data, {}, is missing", file.string()));
  const double offset = std::atof(facts["offset"].c_str());
  if (!(offset >= 0 && offset + wanted <= static_cast<double>(fs::file_size(file))))
    throw CaseError("", fmt::format("its external data, {}, is truncated: it needs {} bytes from offset {}",
                                    file.string(), wanted, offset));
  if (!facts["length"].empty() && std::atof(facts["length"].c_str()) != wanted)
    throw CaseError(
        "", fmt::format("its external data has {} bytes, and its shape needs {}", facts["length"], wanted));
  if (!contains(files, file.string())) files.push_back(file);
  std::string bytes(static_cast<std::size_t>(wanted), '\0');
  if (!std::ifstream(file, std::ios::binary)
           .seekg(static_cast<std::streamoff>(offset))
           .read(bytes.data(), std::ssize(bytes)))
    throw CaseError("", fmt::format("its external data, {}, cannot be read", file.string()));
  return bytes;
}

Reals listed_values(const TensorProto& proto) {
  Reals values(proto.float_data().begin(), proto.float_data().end());
  values.insert(values.end(), proto.double_data().begin(), proto.double_data().end());
  for (const std::int64_t value : proto.int64_data()) values.push_back(static_cast<double>(value));
  for (const std::int32_t value : proto.int32_data())
    values.push_back(proto.data_type() == TensorProto::FLOAT16
                         ? static_cast<double>(half_to_float(static_cast<std::uint16_t>(value)))
                         : value);
  return values;
}

}  // namespace

DType onnx_dtype(std::int32_t type) {
  static const std::map<std::int32_t, DType> types{{TensorProto::FLOAT, DType::f32},
                                                   {TensorProto::DOUBLE, DType::f32},
                                                   {TensorProto::FLOAT16, DType::f16},
                                                   {TensorProto::UINT8, DType::u8},
                                                   {TensorProto::INT8, DType::qasymm8_signed},
                                                   {TensorProto::INT16, DType::s16},
                                                   {TensorProto::INT32, DType::s32},
                                                   {TensorProto::INT64, DType::s32},
                                                   {TensorProto::BOOL, DType::u8}};
  if (types.contains(type)) return types.at(type);
  throw CaseError("", "fuselab has no data type for ONNX's " + (TensorProto::DataType_IsValid(type)
                                                                    ? TensorProto::DataType_Name(type)
                                                                    : std::to_string(type)));
}

Value onnx_constant(const TensorProto& proto, const Path& model, Names& files) {
  Value value{proto.name(), {proto.dims().begin(), proto.dims().end()}, onnx_dtype(proto.data_type())};
  double count = 1;
  for (const std::int64_t extent : value.shape) count *= extent < 0 ? kInfinity : static_cast<double>(extent);
  const bool is_wide = proto.data_type() == TensorProto::INT64 || proto.data_type() == TensorProto::DOUBLE;
  const std::int64_t element_bytes = is_wide ? 8 : traits(value.dtype).bytes;
  const bool is_external = proto.data_location() == TensorProto::EXTERNAL;
  const std::string external =
      is_external ? external_bytes(proto, model, count * static_cast<double>(element_bytes), files) : "";
  const Bytes raw = as_bytes(is_external ? external : proto.raw_data());
  Reals values = listed_values(proto);
  for (std::int64_t index = 0; index < std::ssize(raw) / element_bytes; ++index) {
    values.push_back(!is_wide ? load_element(raw.data(), index, value.dtype)
                     : is_float(value.dtype)
                         ? load_raw<double>(raw.data(), index)
                         : static_cast<double>(load_raw<std::int64_t>(raw.data(), index)));
  }
  if (static_cast<double>(values.size()) != count)
    throw CaseError("", fmt::format("it has {} values, which does not suit its shape, {}", values.size(),
                                    shape_text(value.shape)));
  value.constant = std::make_shared<Tensor>(value.dtype, values);
  return value;
}

}  // namespace fuselab
