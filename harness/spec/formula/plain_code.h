#pragma once

#include <set>

#include "harness/spec/formula/definition.h"
#include "harness/spec/launch.h"

namespace fuselab {

// Writes one statement as plain C, in OpenCL C or for a CPU: floats for real numbers, and 64 bits for whole
// ones.
class PlainCode {
 public:
  // What the code needs from its caller: an array, an axis or a field.
  struct Argument {
    std::string declaration;
    // Its name in a manifest. For a scalar, `type` is the key and `value` an expression.
    std::string value;
    std::string type{};
  };

  // `wholes` tells of each earlier array whether it holds whole numbers.
  PlainCode(const Definition& definition, std::size_t array, const std::vector<DType>& types,
            const std::vector<bool>& wholes, Backend backend);

  // Computes and stores the element with the flat index `element`.
  const Names& lines() const { return lines_; }
  const std::vector<Argument>& arguments() const { return arguments_; }
  bool is_whole() const { return is_whole_; }

  // What the code of the statements needs before it.
  static std::string preamble(const Definition& definition, Backend backend, std::string_view code);

 private:
  struct Code {
    std::string text;
    bool is_whole = false;
  };

  std::string fresh_name(const std::string& wanted);
  const std::string& variable(std::size_t position);
  const std::string& array_name(std::size_t array);
  void add_line(const std::string& line);

  Code code_of(const Term& term);
  std::string whole(const Term& term);
  std::string real(const Term& term);
  Code symbol(const Symbol& symbol);
  Code element(const Term& term);
  Code reduction(const Term& term);
  Code choice(const Term& term);
  Code step(const Term& term);
  std::string offset(std::size_t array, const Names& indices);
  void store(const Code& value);

  const Definition& definition_;
  std::size_t array_;
  const std::vector<DType>& types_;
  const std::vector<bool>& wholes_;
  bool is_opencl_;
  std::set<std::string> taken_;
  std::map<std::size_t, std::string> variables_;
  std::map<std::size_t, std::string> arrays_;
  Names indices_;
  Names lines_;
  std::size_t depth_ = 0;
  std::vector<Argument> arguments_;
  bool is_whole_ = false;
};

// An expression of a manifest for a term of axes and fields.
std::string manifest_expression(const Term& term, const OperatorInfo& info);
// The name of the scratch buffer that holds what a statement fills.
std::string buffer_name(const Definition& definition, std::size_t array);

}  // namespace fuselab
