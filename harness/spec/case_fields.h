#pragma once

#include "harness/spec/json_node.h"
#include "reference/common/operator.h"

// The values of a case's fields, as configs, manifests and results spell them.
namespace fuselab {

DType read_dtype(const JsonNode& node);
// The members of an object whose keys are tensors, by the tensors' own names.
JsonNode::Members tensor_members(const JsonNode& node, const Operator& op,
                                 std::initializer_list<Role> roles = {Role::input, Role::coefficients,
                                                                      Role::output});
Range read_range(const JsonNode& node);
Quantization read_quantization(const JsonNode& entry);

std::int64_t read_extent(const JsonNode& node);
// An array, or, where the operator has a layout, an object of n, h, w and c.
Shape read_shape(const JsonNode& node, std::optional<Layout> layout = std::nullopt);
FieldValue read_field(const JsonNode& node, const Field& field);

// The values that a key lists. Where a value is itself an array, a list is an array of arrays.
std::vector<JsonNode> listed_values(const JsonNode& node, bool value_is_array);
bool takes_array(const Field& field);

// An activation as far as it is stated: a name such as relu6 fixes its constants.
struct ActivationPattern {
  ActivationType type = ActivationType::identity;
  std::vector<float> a;
  std::vector<float> b;

  bool matches(const Activation& activation) const;
};

// With ACL's names and the other aliases; some appear twice.
const Names& activation_names();
ActivationPattern read_activation_pattern(const JsonNode& node);
// Every activation that a name or an object with lists stands for.
std::vector<Activation> read_activations(const JsonNode& node);

// Refuses a product of lists that is past the limit.
void require_few_cases(const JsonNode& node, double count);

}  // namespace fuselab
