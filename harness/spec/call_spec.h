#pragma once

#include "harness/spec/expression.h"
#include "harness/spec/launch.h"

// How a manifest's kernel is called, with its expressions still unevaluated.
namespace fuselab {

struct ArgumentSpec {
  ArgumentKind kind = ArgumentKind::pointer;
  // A position among the operator's tensors, or past them among the manifest's buffers. Nothing for null.
  std::optional<std::size_t> memory{};
  Expression condition{1};
  // Of a scalar, or of the elements of a vector or an array.
  const ScalarType* type = nullptr;
  // Those elements, the bytes of local memory, or an image's width and height.
  std::vector<Expression> values{};
  std::vector<ArgumentSpec> members{};
  // See Argument::pixel.
  std::string pixel{};

  // Whether an expression of it or of a member mentions such a symbol.
  bool mentions(const std::function<bool(const Symbol&)>& wanted) const {
    const auto inside = [&](const auto& part) { return part.mentions(wanted); };
    return std::ranges::any_of(values, inside) || std::ranges::any_of(members, inside);
  }
};

// The name of a function: texts, with an expression between each two.
struct EntrySpec {
  Names texts;
  std::vector<Expression> values{};
};

struct CallSpec {
  // The file and the key, for messages.
  std::string place;
  Expression condition{1};
  EntrySpec entry;
  std::vector<ArgumentSpec> arguments;
  std::vector<Expression> global;
  std::vector<Expression> local;
  bool exact_global = false;
  std::optional<Expression> work;
  Expression threads{1};
};

// Where a tensor's elements lie in its buffer, in elements.
struct LayoutSpec {
  // The channels in a block of a named layout. Without them, `size` and `index` say it.
  std::int64_t lanes = 0;
  Expression size{};
  Expression index{};
  std::optional<Expression> fill{};
};

}  // namespace fuselab
