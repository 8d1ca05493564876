// The host operators between real numbers and the integers that stand for them.
#include "reference/host/host_op.h"

namespace fuselab {
namespace {

HostOp scaling_op(std::string name, const Shape& shape, const Scaling& scaling,
                  const std::function<double(double value, double scale, double zero_point)>& convert) {
  const std::size_t count = scaling.scales.size();
  if (count == 0 || scaling.zero_points.size() != count ||
      (count > 1 && std::ssize(scaling.scales) != shape[axis_of(scaling.axis, shape.size())]) ||
      !std::ranges::all_of(scaling.scales, [](double scale) { return scale >= 0x1p-60 && scale <= 0x1p60; }))
    throw CaseError("",
                    "it needs one positive scale and one zero point, or one of each for every position "
                    "along its axis");
  const std::int64_t run = count > 1 ? elements_after(shape, axis_of(scaling.axis, shape.size())) : 1;
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals values = inputs[0];
    for (std::size_t index = 0; index < values.size(); ++index) {
      const std::size_t position = index / run % count;
      values[index] = convert(values[index], scaling.scales[position], scaling.zero_points[position]);
    }
    return values;
  };
  HostOp host_op{std::move(name), shape, compute};
  if (count == 1)
    host_op.permuted = [=](const Shape& order) {
      return HostOp{host_op.name, permute(shape, order), compute};
    };
  return host_op;
}

}  // namespace

HostOp quantize_op(const Shape& shape, const Scaling& scaling, Range limits) {
  return scaling_op("quantize", shape, scaling, [limits](double value, double scale, double zero_point) {
    const double steps = std::nearbyint(static_cast<float>(value) / static_cast<float>(scale));
    return std::clamp((std::isnan(steps) ? 0 : steps) + zero_point, limits.low, limits.high);
  });
}

HostOp dequantize_op(const Shape& shape, const Scaling& scaling) {
  return scaling_op("dequantize", shape, scaling, [](double value, double scale, double zero_point) {
    return (value - zero_point) * scale;
  });
}

}  // namespace fuselab
