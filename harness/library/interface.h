#pragma once

#include "harness/spec/variant_formulas.h"

namespace fuselab {

// An operator's typed C functions, and calls of them.
class OperatorInterface {
 public:
  OperatorInterface(const Operator& op, const std::string& prefix);

  // For the public header.
  std::string declarations() const;
  // In the library's namespace: the operator's names, and a `request_of` for its parameters.
  std::string request_code() const;
  std::string definitions() const;

  // The parameters of the variant's case, as a C++ expression.
  std::string parameters(const VariantFormulas& formulas, bool with_quantization) const;
  // The members of an Example from `tensors` on.
  std::string example_calls(const VariantFormulas& formulas) const;

 private:
  // Of the struct of parameters.
  struct Member {
    std::string declaration;
    // A statement that hands it to `request`.
    std::string addition;
    // For a case; empty for zeros.
    std::function<std::string(const Case&)> initializer;
  };

  void add_field(const Field& field);
  std::string constant(const Field& field, const std::string& choice) const;
  std::string tensor_member(std::size_t tensor) const;
  std::string tensor_initializer(const VariantFormulas& formulas, std::size_t tensor,
                                 bool with_quantization) const;
  // Those that `pack` takes, or those that `run` takes.
  std::vector<std::size_t> tensors_of(bool constants) const;
  Names signatures() const;

  const Operator& op_;
  std::string prefix_;
  // What its functions' names start with.
  std::string stem_;
  std::vector<Member> members_;
  Names enums_;
};

// The public header, around the operators' declarations.
std::string public_header(const std::string& prefix, const Names& declarations);

}  // namespace fuselab
