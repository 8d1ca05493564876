#include "reference/host/exact.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

constexpr std::array<std::string_view, 9> kFunctionNames{"add", "sub", "mul", "prelu", "div",
                                                         "min", "max", "pow", "cast"};

std::uint64_t bits_of(Exact integer) {
  return integer < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(integer))
                     : static_cast<std::uint64_t>(integer);
}

std::string number_text(Exact value, const NumberType& type) {
  return type.is_real() ? fmt::format("{}", static_cast<double>(value)) : fmt::format("{:.0f}", value);
}

}  // namespace

Exact NumberType::from_bits(std::uint64_t pattern) const {
  const int unused = 64 - bits;
  return is_signed ? static_cast<Exact>(static_cast<std::int64_t>(pattern << unused) >> unused)
                   : static_cast<Exact>(pattern << unused >> unused);
}

std::optional<std::string> storage_fault(const Exacts& values, const NumberType& type) {
  for (const Exact value : values) {
    if (!std::isnan(value) && nearest(static_cast<double>(value), type.stored) != value)
      return fmt::format("fuselab keeps {} tensors in {}, which cannot hold the value {}", type.name,
                         traits(type.stored).name, number_text(value, type));
  }
  return std::nullopt;
}

Reals stored_values(const Exacts& values, const NumberType& type) {
  Reals stored(values.size());
  std::ranges::transform(values, stored.begin(),
                         [&](Exact value) { return nearest(static_cast<double>(value), type.stored); });
  return stored;
}

ExactOp::ExactOp(const std::string& function, std::vector<Operand> operands, const NumberType& result)
    : name_(function),
      function_(static_cast<Function>(std::ranges::find(kFunctionNames, function) - kFunctionNames.begin())),
      operands_(std::move(operands)),
      result_(result),
      shape_(common_shape({operands_.front().shape, operands_.back().shape})) {}

bool ExactOp::wraps() const { return !result_.is_real() && function_ <= Function::prelu; }

bool ExactOp::is_total() const {
  const bool is_from_real = function_ == Function::cast && operands_.front().type->is_real();
  return result_.is_native() &&
         (result_.is_real() || (function_ != Function::div && function_ != Function::pow && !is_from_real));
}

Exact ExactOp::real_result(double left, double right) const {
  switch (function_) {
    case Function::add:
      return left + right;
    case Function::sub:
      return left - right;
    case Function::mul:
      return left * right;
    case Function::prelu:
      return left < 0 ? left * right : left;
    case Function::div:
      return left / right;
    case Function::pow:
      return std::pow(left, right);
    default:
      return std::isnan(right) || (function_ == Function::min ? right < left : right > left) ? right : left;
  }
}

Exact ExactOp::integer_result(Exact left, Exact right) const {
  switch (function_) {
    case Function::add:
      return result_.from_bits(bits_of(left) + bits_of(right));
    case Function::sub:
      return result_.from_bits(bits_of(left) - bits_of(right));
    case Function::mul:
      return result_.from_bits(bits_of(left) * bits_of(right));
    case Function::prelu:
      return left < 0 ? result_.from_bits(bits_of(left) * bits_of(right)) : left;
    case Function::div:
      return (left - std::fmod(left, right)) / right;
    case Function::pow:
      return std::trunc(std::pow(left, right));
    default:
      return function_ == Function::min ? std::min(left, right) : std::max(left, right);
  }
}

Exact ExactOp::cast(Exact value) const {
  const NumberType& from = *operands_.front().type;
  // A drawn boolean may be any byte.
  if (from.bits == 1 || result_.bits == 1) return value != 0 ? 1 : 0;
  if (!result_.is_real()) return from.is_real() ? std::trunc(value) : result_.from_bits(bits_of(value));
  // Each of these rounds once.
  if (result_.bits == 32) return static_cast<float>(value);
  const auto real = static_cast<double>(value);
  return result_.bits == 64 ? real : nearest(real, result_.stored);
}

Exacts ExactOp::compute(const std::vector<Reals>& inputs, bool is_strict) const {
  const std::size_t last = operands_.size() - 1;
  const Exact lowest = result_.lowest();
  const Exact highest = result_.highest();
  Exacts results(element_count(shape_));
  for (std::int64_t index = 0; index < std::ssize(results); ++index) {
    const auto operand = [&](std::size_t side) {
      const Operand& own = operands_[side];
      const std::int64_t source = own.shape == shape_ ? index : broadcast_index(index, shape_, own.shape);
      return own.values ? (*own.values)[source] : inputs[side][source];
    };
    const Exact left = operand(0);
    const Exact right = operand(last);
    const Exact result = last == 0 ? cast(left)
                         : result_.is_real()
                             ? real_result(static_cast<double>(left), static_cast<double>(right))
                             : integer_result(left, right);
    if (result_.is_real() || (result >= lowest && result <= highest)) {
      // An integer has no negative zero.
      results[index] = result_.is_real() ? result : result + 0;
    } else if (is_strict) {
      throw CaseError(
          "", fmt::format("the {} of {}{} is undefined in {}", name_, number_text(left, *operands_[0].type),
                          last == 0 ? "" : " and " + number_text(right, *operands_[1].type), result_.name));
    }
  }
  return results;
}

}  // namespace fuselab
