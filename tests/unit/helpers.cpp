#include "helpers.h"

#include "harness/spec/case_reader.h"

namespace fuselab {

Case parse_case(const std::string& json) { return read_cases(JsonNode::parse(json, "test.json")).at(0); }

std::vector<Expected> evaluate(const Case& c, const std::vector<List>& inputs, Precision precision) {
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  Inputs tensors(c.op->input_count());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (std::ssize(inputs[index]) != specs[index].size())
      throw std::logic_error("an input has the wrong size");
    tensors[index] = Tensor(specs[index].dtype, inputs[index]);
  }
  return c.op->evaluate(c, tensors, Arithmetic(precision));
}

List results(const std::string& json, const std::vector<List>& inputs) {
  const Expected expected = evaluate(parse_case(json), inputs).front();
  List values;
  for (std::int64_t index = 0; index < expected.size(); ++index) values.push_back(expected.canonical(index));
  return values;
}

Manifest parse_manifest(const std::string& op, const std::string& members) {
  const std::string launch =
      members.find("\"args\"") == std::string::npos ? R"("args": [], "global": [1], )" : "";
  return read_manifest(
      JsonNode::parse(R"({"name": "k", "backend": "opencl", "source": "/dev/null", "entry": "k", "op": ")" +
                          op + "\", " + launch + members + "}",
                      "k.json"));
}

std::string complaint(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

}  // namespace fuselab
