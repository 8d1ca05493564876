#include "harness/gate/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

#include "harness/device/protocol/poison.h"

namespace fuselab {
namespace {

using protocol::Finding;

constexpr std::int64_t kMostListedValues = 27;
constexpr std::size_t kLongestErrorLine = 1000;

std::size_t tensor_of(const TestVector& test, const Buffer& buffer) {
  return buffer.output >= 0 ? test.resolved.c.op->input_count() + buffer.output : buffer.input;
}

std::string element_name(const TestVector& test, std::size_t tensor, std::int64_t index) {
  return fmt::format("{}[{}]", test.resolved.name(tensor).name,
                     fmt::join(coordinates_of(index, test.resolved.tensors[tensor].shape), ","));
}

std::string stored_text(double value, DType type) {
  return is_float(type) ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
}

bool broadcasts_to(const Shape& operand, const Shape& result) {
  for (std::size_t dimension = 0; dimension < operand.size(); ++dimension) {
    const std::int64_t extent = extent_from_last(operand, dimension);
    if (extent != 1 && extent != extent_from_last(result, dimension)) return false;
  }
  return true;
}

std::string describe_input(const TestVector& test, std::size_t input, std::size_t output,
                           std::int64_t index) {
  const ResolvedCase& resolved = test.resolved;
  const Tensor& values = test.tensors().inputs[input];
  const Shape& shape = resolved.tensors[input].shape;
  const auto one = [&](std::int64_t at) {
    return fmt::format("{} = {}", element_name(test, input, at),
                       stored_text(values[at % values.size()], values.dtype));
  };
  // A formula may read any element of any input.
  const bool is_aligned = !resolved.c.op->info().is_formula();
  if (is_aligned && resolved.name(input).role != Role::input && shape.size() == 1)
    return one(resolved.c.op->channel_of(resolved.c, output, index));
  if (is_aligned && resolved.c.op->terms(resolved.c) == 1 && !resolved.c.op->info().has_quantized_weights &&
      broadcasts_to(shape, resolved.tensors[output].shape)) {
    return one(broadcast_index(index, resolved.tensors[output].shape, shape));
  }
  if (values.size() > kMostListedValues)
    return fmt::format("{} has {} values", resolved.name(input).name, element_count(shape));
  Names listed;
  for (const double value : values.values()) listed.push_back(stored_text(value, values.dtype));
  return fmt::format("{} = [{}]", resolved.name(input).name, join(listed, ", "));
}

}  // namespace

std::string describe_place(const Buffer& buffer, std::int64_t byte_offset) {
  if (byte_offset < 0)
    return fmt::format("{} before the start of {}", counted(-byte_offset, "byte"), buffer.name);
  if (byte_offset == buffer.bytes) return fmt::format("right after the end of {}", buffer.name);
  if (byte_offset > buffer.bytes)
    return fmt::format("{} past the end of {}", counted(byte_offset - buffer.bytes, "byte"), buffer.name);
  return fmt::format("at byte {} of {}'s buffer, which is not part of the tensor", byte_offset, buffer.name);
}

std::optional<std::string> describe_missing_extension(std::string_view log, const Names& features) {
  // Compilers quote the name that they complain of.
  static const std::array<std::tuple<const char*, const char*, std::regex>, 3> kExtensions{{
      {"cl_khr_fp16", "half arithmetic",
       std::regex(R"(['"](\w+ )*((convert|as)_)?half\d*[ '"]|['"](read|write)_imageh['"]|cl_khr_fp16)")},
      {"cl_khr_fp64", "double precision", std::regex(R"(['"](\w+ )*double\d*[ '"]|cl_khr_fp64)")},
      {"cl_khr_subgroups", "sub-groups", std::regex(R"((['"]|symbol )\w*sub_group|cl_khr_subgroups)")},
  }};
  static const std::regex kError("error|find symbol", std::regex::icase);
  Names errors = split_lines(log);
  for (std::string& line : errors) line.resize(std::min(line.size(), kLongestErrorLine));
  std::erase_if(errors, [](const std::string& line) { return !std::regex_search(line, kError); });
  Names missing;
  Names uses;
  for (const auto& [extension, use, signs] : kExtensions) {
    const auto shows = [&](const std::string& line) { return std::regex_search(line, signs); };
    if (contains(features, extension) || std::ranges::none_of(errors, shows)) continue;
    missing.emplace_back(extension);
    uses.emplace_back(use);
  }
  if (missing.empty()) return std::nullopt;
  return fmt::format(
      "the kernel uses {}, but the device lacks {}; with \"features\": [\"{}\"] it is skipped there\n{}",
      join(uses, " and "), join(missing, " and "), join(missing, "\", \""), errors.front());
}

std::optional<WrongElement> wrong_element(const TestVector& test, const Buffer& buffer,
                                          const protocol::Verdict& verdict) {
  if (buffer.output < 0 || buffer.output >= std::ssize(verdict.outputs) ||
      verdict.outputs[buffer.output].empty())
    return std::nullopt;
  if (verdict.finding == Finding::out_of_bounds || verdict.finding == Finding::none) return std::nullopt;
  const Expected& expected = test.tensors().outputs[buffer.output];
  const std::int64_t index = verdict.position % expected.size();
  return WrongElement{buffer.name,
                      coordinates_of(verdict.position, test.resolved.tensors[tensor_of(test, buffer)].shape),
                      verdict.outputs[buffer.output][index], expected.value[index], expected.bound[index]};
}

std::string describe_finding(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict) {
  if (verdict.finding == Finding::out_of_bounds) {
    return fmt::format("wrote {} out of bounds, the first {}", counted(verdict.count, "byte"),
                       describe_place(buffer, verdict.position));
  }
  const std::size_t tensor = tensor_of(test, buffer);
  const std::string element = element_name(test, tensor, verdict.position);
  const std::string share =
      fmt::format("{} of {}", verdict.count, counted(test.resolved.tensors[tensor].size(), "element"));
  if (verdict.finding == Finding::input_modified)
    return fmt::format("changed its input {} ({})", element, share);
  if (verdict.finding == Finding::nondeterministic) {
    const char* cause = !verdict.outputs.empty() ? ""
                        : verdict.varies
                            ? "; both lie within the bound, but the manifest says `deterministic`"
                            : "; both lie within the bound, but follow from the data of the launch before";
    return fmt::format("{} differs between two launches on the same inputs ({}){}", element, share, cause);
  }
  const std::optional<WrongElement> wrong = wrong_element(test, buffer, verdict);
  if (!wrong) return fmt::format("{} is wrong ({})", element, share);
  const bool unwritten = verdict.finding == Finding::unwritten;
  const Tensor& actual = verdict.outputs[buffer.output];
  const char* hint = "";
  if (unwritten && is_float(buffer.dtype))
    hint = "; a value computed from the output's old contents looks the same";
  if (came_from_guard(actual.bytes.data(), verdict.position % actual.size(), actual.dtype))
    hint = "; that NaN was read from outside a tensor";
  return fmt::format("{} {}, expected {:.9g} with a bound of {:.3g} ({} wrong){}", element,
                     unwritten ? "was never written" : "is " + stored_text(wrong->actual, buffer.dtype),
                     wrong->expected, wrong->bound, share, hint);
}

std::string describe_inputs(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict) {
  Names parts;
  for (std::size_t input = 0; input < test.tensors().inputs.size(); ++input) {
    if (!test.tensors().inputs[input].empty())
      parts.push_back(describe_input(test, input, tensor_of(test, buffer), verdict.position));
  }
  return join(parts, ", ");
}

}  // namespace fuselab
