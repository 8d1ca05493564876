#include "harness/spec/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "harness/support/errors.h"
#include "harness/support/text.h"
#include "reference/common/case.h"

namespace fuselab {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Element {
  char kind = 'f';
  std::size_t bytes = 4;
  bool big_endian = false;

  double load(const char* data) const {
    std::array<std::byte, 8> raw{};
    std::memcpy(raw.data(), data, bytes);
    if (big_endian) std::reverse(raw.begin(), raw.begin() + bytes);
    // This is how NumPy saves the bfloat16 of ml_dtypes.
    if (kind == 'V') return bfloat_to_float(load_raw<std::uint16_t>(raw.data(), 0));
    if (kind == 'f' && bytes == 2) return half_to_float(load_raw<std::uint16_t>(raw.data(), 0));
    if (kind == 'f') return bytes == 8 ? load_raw<double>(raw.data(), 0) : load_raw<float>(raw.data(), 0);
    const auto bits = load_raw<std::uint64_t>(raw.data(), 0);
    const std::size_t unused = 64 - 8 * bytes;
    return kind == 'i' ? static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused)
                       : static_cast<double>(bits);
  }
};

// What follows a key of the header's Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw InputError(fmt::format("its header has no '{}'", key));
  return trim(header.substr(colon + 1));
}

Element parse_element(std::string_view header) {
  const std::string_view quoted = value_of(header, "descr");
  const std::string_view name = quoted.empty() ? quoted : quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const Names known{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "V2"};
  if (name.size() != 3 || std::string_view("<>|=").find(name[0]) == std::string_view::npos ||
      !contains(known, name.substr(1))) {
    throw InputError(
        fmt::format("its type '{}' is not a plain float or integer", printable(name.substr(0, 20))));
  }
  return {name[1], static_cast<std::size_t>(name[2] - '0'), name[0] == '>'};
}

Shape parse_shape(std::string_view header) {
  std::string_view rest = value_of(header, "shape");
  if (!rest.starts_with('(')) throw InputError("its header's shape is not a tuple");
  Shape shape;
  for (rest = trim(rest.substr(1)); !rest.starts_with(')');) {
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), extent);
    if (error != std::errc() || extent < 1 || shape.size() == 32)
      throw InputError("its header's shape is not a list of positive extents");
    shape.push_back(extent);
    rest.remove_prefix(end - rest.data());
    rest.remove_prefix(std::min(rest.find_first_not_of("L, "), rest.size()));
  }
  return shape.empty() ? Shape{1} : shape;
}

// Starts the action's error with the file's name.
auto naming(const Path& file, const auto& action) try { return action(); } catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

}  // namespace

NpyArray parse_npy(std::string_view content) {
  if (!content.starts_with(kMagic) || content.size() < 12)
    throw InputError("it is not a .npy file; write it with numpy.save");
  if (content[6] < 1 || content[6] > 3)
    throw InputError(fmt::format("it has the unknown .npy version {}", int{content[6]}));
  const Element length_field{'u', content[6] == 1 ? 2U : 4U};
  const auto length = static_cast<std::size_t>(length_field.load(content.data() + 8));
  content.remove_prefix(8 + length_field.bytes);
  if (length > content.size()) throw InputError("it is truncated inside its header");
  const std::string_view header = content.substr(0, length);
  const std::string_view data = content.substr(length);

  const Element element = parse_element(header);
  NpyArray array{parse_shape(header), {}};
  auto needed = static_cast<double>(element.bytes);
  for (const std::int64_t extent : array.shape) needed *= static_cast<double>(extent);
  if (needed != static_cast<double>(data.size())) {
    throw InputError(fmt::format("{}its shape {} needs {} bytes of data, but it has {}",
                                 needed > static_cast<double>(data.size()) ? "it is truncated: " : "",
                                 shape_text(array.shape), needed, data.size()));
  }
  const bool fortran_order = value_of(header, "fortran_order").starts_with("True");
  array.values.resize(element_count(array.shape));
  for (std::int64_t index = 0; index < std::ssize(array.values); ++index) {
    std::int64_t source = fortran_order ? 0 : index;
    std::int64_t rest = index;
    for (std::size_t axis = array.shape.size(); fortran_order && axis-- > 0; rest /= array.shape[axis]) {
      source = source * array.shape[axis] + rest % array.shape[axis];
    }
    array.values[index] = element.load(data.data() + source * element.bytes);
  }
  return array;
}

Tensor to_tensor(const NpyArray& array, DType type) {
  for (std::int64_t index = 0; index < std::ssize(array.values); ++index) {
    const double value = array.values[index];
    const bool fits = is_float(type) ? std::isfinite(nearest(value, type)) || !std::isfinite(value)
                                     : nearest(value, type) == value;
    if (fits) continue;
    throw InputError(fmt::format("{} cannot hold the value {} at [{}]", traits(type).name, value,
                                 fmt::join(coordinates_of(index, array.shape), ", ")));
  }
  return {type, array.values};
}

NpyArray read_npy(const Path& file) {
  const std::string content = read_file(file);
  return naming(file, [&] { return parse_npy(content); });
}

Tensor load_npy(const Path& file, const Shape& shape, DType type, std::optional<NpyArray> array) {
  if (!array) array = read_npy(file);
  return naming(file, [&] {
    if (!same_extents(array->shape, shape)) {
      throw InputError(
          fmt::format("its shape is {}, but the case needs {}", shape_text(array->shape), shape_text(shape)));
    }
    return to_tensor(*array, type);
  });
}

std::string npy_content(const Tensor& tensor, const Shape& shape) {
  if (tensor.dtype == DType::bf16) return npy_content({DType::f32, tensor.values()}, shape);
  constexpr std::int64_t kPreambleBytes = 10;
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  traits(tensor.dtype).npy_name, fmt::join(shape, ", "), shape.empty() ? "" : ",");
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes - 1, ' ');
  header += '\n';
  std::string content(kMagic);
  content += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return content.append(header).append(as_text(tensor.bytes));
}

}  // namespace fuselab
