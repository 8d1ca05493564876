#include "harness/library/test_values.h"

#include "harness/gate/test_vector.h"

namespace fuselab {
namespace {

// In elements. It is a prime, so that rows and channels do not repeat with it.
constexpr std::int64_t kInputPeriod = 1021;

std::size_t period_bytes(const Tensor& tensor) {
  return std::min(tensor.size(), kInputPeriod) * traits(tensor.dtype).bytes;
}

void repeat_inputs(Inputs& inputs) {
  for (Tensor& tensor : inputs) {
    const std::size_t period = period_bytes(tensor);
    for (std::size_t at = period; at < tensor.bytes.size(); ++at)
      tensor.bytes[at] = tensor.bytes[at - period];
  }
}

// One element from each of `most` stretches, and so always the first and the last.
std::string sampled_records(const Expected& expected, std::int64_t most) {
  const std::int64_t count = std::min(expected.size(), most);
  Random random(0);
  std::string records;
  for (std::int64_t at = 0; at < count; ++at) {
    const std::int64_t first = expected.size() * at / count;
    const std::int64_t last = expected.size() * (at + 1) / count - 1;
    const std::int64_t index = at == 0 ? first : at == count - 1 ? last : random.whole(first, last);
    const std::array record{static_cast<double>(index), expected.value[index], expected.bound[index],
                            expected.fixed_point.empty() ? kNaN : expected.fixed_point[index]};
    records.append(reinterpret_cast<const char*>(record.data()), sizeof record);
  }
  return records;
}

}  // namespace

ProjectFiles test_values(const Binding& binding, std::int64_t most_outputs) {
  const ResolvedCase& resolved = binding.resolved();
  const TestVector test = make_test_vector(
      resolved, {.allowances = binding.kernel().allowances, .seed = 1, .adjust = repeat_inputs});
  const Inputs& inputs = test.tensors().inputs;
  ProjectFiles files;
  for (std::size_t tensor = 0; tensor < resolved.tensors.size(); ++tensor) {
    const TensorName& name = resolved.name(tensor);
    if (!resolved.tensors[tensor].present() || name.role == Role::derived) continue;
    if (tensor < inputs.size()) {
      files[name.name + ".bin"] = as_text(inputs[tensor].bytes).substr(0, period_bytes(inputs[tensor]));
    } else {
      files[name.name + ".expected.bin"] =
          sampled_records(test.tensors().outputs[tensor - inputs.size()], most_outputs);
    }
  }
  return files;
}

}  // namespace fuselab
