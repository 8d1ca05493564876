#include "harness/device/compile/signature_check.h"

#include <fmt/format.h>

#include "harness/device/protocol/signature.h"
#include "harness/spec/cpu_target.h"

namespace fuselab {
namespace {

std::string describe_parameter(std::string_view letter) {
  using namespace signature;
  static const std::map<char, std::string> others{
      {kPointer, "a pointer"}, {kLocal, "local memory"},
      {kImage, "an image"},    {kBufferImage, "an image of a buffer"},
      {kVector, "a vector"},   {kStruct, "a struct by value"}};
  if (others.contains(letter[0])) return others.at(letter[0]);
  const auto* type = std::ranges::find(kScalarTypes, letter[0], &ScalarType::letter);
  if (type == kScalarTypes.end()) return "of a type that args cannot pass";
  if (letter.size() > 1) return fmt::format("a vector ({}{})", type->name, letter.substr(1));
  if (!type->is_integer()) return fmt::format("a {}", type->name);
  return fmt::format("{} {}-bit integer", type->bytes == 1 ? "an" : "a", 8 * type->bytes);
}

std::string letter_of(const Argument& argument, bool is_opencl) {
  using namespace signature;
  if (!argument.type.empty()) return argument.type;
  if (!argument.pixel.empty()) return {kBufferImage};
  return {argument.kind == ArgumentKind::local                    ? kLocal
          : argument.kind == ArgumentKind::image                  ? kImage
          : argument.kind == ArgumentKind::structure && is_opencl ? kStruct
                                                                  : kPointer};
}

}  // namespace

std::optional<std::string> fit_to_signature(const Variant& variant, Call& call, std::string_view letters) {
  using namespace signature;
  if (letters == kAnything) return std::nullopt;
  const Manifest& kernel = *variant.kernel;
  const CpuTarget* target = variant.cpu.target;
  const bool is_opencl = kernel.backend == Backend::opencl;
  Names names;
  for (const auto* files : {&kernel.source.units, &kernel.source.linked}) {
    for (const Path& file : *files) names.push_back(file.filename());
  }
  if (letters == kMissing) {
    return fmt::format("{}.entry: there is no {} named {} in {}", call.place,
                       is_opencl ? "kernel" : "global extern \"C\" function", call.entry, join(names, ", "));
  }
  const auto mismatch = [&](const std::string& how) {
    return fmt::format("{}.args do not match the signature of {} in {}: {}", call.place, call.entry,
                       join(names, ", "), how);
  };
  Names parameters;
  for (const char letter : letters)
    (letter >= '0' && letter <= '9' && !parameters.empty() ? parameters.back() : parameters.emplace_back()) +=
        letter;
  const std::vector<Argument>& arguments = call.shares.front();
  if (arguments.size() != parameters.size()) {
    return mismatch(fmt::format("it takes {}, but args gives {}", counted(std::ssize(parameters), "argument"),
                                arguments.size()));
  }
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const std::string given = letter_of(arguments[index], is_opencl);
    if (parameters[index][0] == kInteger) parameters[index] = target == &kArmv7 ? "i" : "L";
    const char wanted = parameters[index][0];
    if (!is_opencl && arguments[index].kind == ArgumentKind::integer) {
      const auto* type = std::ranges::find(kScalarTypes, wanted, &ScalarType::letter);
      const bool is_integer = type != kScalarTypes.end() && type->is_integer();
      // A C caller would convert it. Nothing is known of a typedef, so that gets all the bits.
      for (std::vector<Argument>& share : call.shares)
        share[index].extended_to = is_integer ? static_cast<std::int32_t>(type->bytes) : 8;
      // On Armv7, 64 bits take two registers, which moves all that follows.
      if (is_integer && (target != &kArmv7 || (wanted == 'L') == (given == "L"))) continue;
      if (is_integer) {
        return mismatch(
            fmt::format("argument {} is {}, but args gives {}; on Armv7, C's long and size_t have 32 bits, "
                        "and the `long` "
                        "of args is int64_t",
                        index + 1, describe_parameter(parameters[index]), describe_parameter(given)));
      }
    }
    if (parameters[index] == given || wanted == kUnknown ||
        (wanted == kVector && arguments[index].kind == ArgumentKind::vector))
      continue;
    return mismatch(fmt::format("argument {} is {}, but args gives {}", index + 1,
                                describe_parameter(parameters[index]), describe_parameter(given)));
  }
  return std::nullopt;
}

}  // namespace fuselab
