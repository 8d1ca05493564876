#include "harness/spec/layouts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "harness/spec/launch_plan.h"
#include "reference/common/geometry.h"

namespace fuselab {
namespace {

// Coordinates are parameters at positions that no manifest's own can reach.
constexpr std::size_t kFirstCoordinate = std::size_t{1} << 30U;
// Of the coordinates that an index mixes in other ways than by adding multiples.
constexpr std::int64_t kLargestTable = 1 << 26;

bool is_coordinate(const Symbol& symbol) {
  return symbol.kind == Symbol::Kind::parameter && symbol.index >= kFirstCoordinate;
}

void require_small_table(std::int64_t entries) {
  if (entries > kLargestTable)
    throw NotLaunchable("a layout takes at most 2^26 values of a coordinate, or of those that it mixes");
}

// A function of the coordinates from `begin` to `end`, as a table with the fastest first.
struct PartialIndex {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<double> values;
};

// Evaluates an index for all elements at once, as a sum of tables. Most layouts add a term for each
// coordinate, and so cost only as much as the extents are long.
class IndexEvaluator {
 public:
  using Sum = std::vector<PartialIndex>;

  IndexEvaluator(const Binding& binding, const Shape& extents) : binding_(binding), extents_(extents) {}

  // Tables that follow each other, and together have all coordinates.
  Sum tables(const Term& index) const {
    const Sum terms = evaluate(index);
    Sum all;
    for (std::size_t begin = 0; begin < kMaxRank; begin = all.back().end) {
      std::size_t end = begin + 1;
      Sum inside;
      for (std::size_t dimension = begin; dimension < end; ++dimension) {
        for (const PartialIndex& term : terms) {
          if (term.begin == dimension) end = std::max(end, inside.emplace_back(term).end);
        }
      }
      all.push_back({begin, end, added(inside, begin, end)});
    }
    return all;
  }

 private:
  std::int64_t count(std::size_t begin, std::size_t end) const {
    return end <= begin ? 1
                        : std::accumulate(&extents_[begin], &extents_[end - 1] + 1, 1LL, std::multiplies());
  }

  std::vector<double> added(const Sum& terms, std::size_t begin, std::size_t end) const {
    require_small_table(count(begin, end));
    std::vector<double> values(count(begin, end));
    for (const PartialIndex& term : terms) {
      const std::int64_t repeats = term.values.size() == 1 ? std::ssize(values) : count(begin, term.begin);
      for (auto value = values.begin(); value != values.end();) {
        for (const double part : term.values) {
          for (std::int64_t repeat = 0; repeat < repeats; ++repeat) *value++ += part;
        }
      }
    }
    return values;
  }

  Sum evaluate(const Term& term) const {
    if (!term.mentions(is_coordinate))
      return {{0, 0, {term.evaluate([&](const Symbol& symbol) { return binding_.value_of(symbol); })}}};
    if (term.operation == nullptr) {
      const std::size_t dimension = term.symbol.index - kFirstCoordinate;
      PartialIndex coordinate{dimension, dimension + 1, added({}, dimension, dimension + 1)};
      std::iota(coordinate.values.begin(), coordinate.values.end(), 0);
      return {coordinate};
    }
    std::vector<Sum> operands;
    operands.reserve(term.operands.size());
    for (const Term& operand : term.operands) operands.push_back(evaluate(operand));
    const std::string_view name = operands.size() > 1 ? term.operation->name : "";
    const auto is_constant = [&](std::size_t side) { return !term.operands[side].mentions(is_coordinate); };
    const auto scaled = [](Sum sum, double factor) {
      for (PartialIndex& part : sum) {
        for (double& value : part.values) value *= factor;
      }
      return sum;
    };
    if (name == "?" && is_constant(0)) return operands[operands[0][0].values[0] != 0 ? 1 : 2];
    if (name == "+" || name == "-") {
      std::ranges::move(scaled(operands[1], name == "+" ? 1 : -1), std::back_inserter(operands[0]));
      return operands[0];
    }
    for (const std::size_t side : {0, 1}) {
      if (name == "*" && is_constant(side)) return scaled(operands[1 - side], operands[side][0].values[0]);
    }
    return {applied(*term.operation, operands)};
  }

  PartialIndex applied(const Operation& operation, const std::vector<Sum>& operands) const {
    PartialIndex result{kMaxRank, 0, {}};
    for (const Sum& operand : operands) {
      for (const PartialIndex& part : operand) {
        if (part.end > 0) result = {std::min(result.begin, part.begin), std::max(result.end, part.end), {}};
      }
    }
    // The operation on constants, which take each element's values in turn.
    Term one{&operation, {}, std::vector<Term>(operands.size())};
    std::vector<std::vector<double>> columns;
    columns.reserve(operands.size());
    for (const Sum& operand : operands) columns.push_back(added(operand, result.begin, result.end));
    const Term::Lookup none;
    for (std::size_t at = 0; at < columns[0].size(); ++at) {
      for (std::size_t side = 0; side < columns.size(); ++side)
        one.operands[side].symbol.value = columns[side][at];
      columns[0][at] = one.evaluate(none);
    }
    result.values = std::move(columns[0]);
    return result;
  }

  const Binding& binding_;
  const Shape& extents_;
};

// (N, ceil(C / lanes), H, W, lanes).
std::int64_t place_channel_blocks(const TensorSpec& spec, std::int64_t lanes, std::vector<Shape>& tables) {
  const Image image = Image::of(spec.shape, spec.layout);
  require_small_table(std::max({image.c, image.h * image.w, image.n}));
  const std::int64_t block = image.h * image.w * lanes;
  const std::int64_t sample = ceil_div(image.c, lanes) * block;
  tables = {Shape(image.c), Shape(image.h * image.w), Shape(image.n)};
  for (std::int64_t c = 0; c < image.c; ++c) tables[0][c] = c / lanes * block + c % lanes;
  for (std::int64_t pixel = 0; pixel < image.h * image.w; ++pixel) tables[1][pixel] = pixel * lanes;
  for (std::int64_t n = 0; n < image.n; ++n) tables[2][n] = n * sample;
  if (spec.layout == Layout::nchw) std::swap(tables[0], tables[1]);
  return image.n * sample;
}

std::int64_t place_by_index(const Binding& binding, std::size_t tensor, const LayoutSpec& layout,
                            std::vector<Shape>& tables) {
  const std::int64_t size = binding.whole(layout.size, 1, kLargestLayout);
  const auto element = [&](std::int64_t index) {
    return fmt::format("{}[{}]", binding.resolved().name(tensor).name,
                       fmt::join(coordinates_of(index, binding.resolved().tensors[tensor].shape), ","));
  };
  const auto refuse = [&](std::int64_t index, double place, const std::string& cause) {
    throw ManifestError(
        fmt::format("{}: '{}' is {} for {} of {}, {}", layout.index.place(), layout.index.text(), place,
                    element(index), result_id(binding.resolved().c, binding.variant()), cause),
        false);
  };
  const IndexEvaluator::Sum parts =
      IndexEvaluator(binding, binding.buffer(tensor).elements.extents).tables(layout.index.tree());
  double origin = 0;
  for (const PartialIndex& part : parts) origin += part.values[0];
  const std::string outside = fmt::format("but must be from 0 to {}", size - 1);
  // Each entry is the place of an element whose other coordinates are 0, less that of the first.
  std::int64_t step = 1;
  for (const PartialIndex& part : parts) {
    Shape& table = tables.emplace_back();
    for (const double value : part.values) {
      const double place = table.empty() ? origin : origin + value - part.values[0];
      if (place != std::floor(place)) refuse(step * std::ssize(table), place, "but must be a whole number");
      if (place < 0 || place >= static_cast<double>(size)) refuse(step * std::ssize(table), place, outside);
      table.push_back(static_cast<std::int64_t>(tables.size() == 1 ? place : place - origin));
    }
    step *= std::ssize(table);
  }
  std::vector<bool> is_used(size);
  std::int64_t index = 0;
  for_each_place(tables, [&](std::int64_t place) {
    if (place < 0 || place >= size) refuse(index, static_cast<double>(place), outside);
    if (is_used[place])
      refuse(index, static_cast<double>(place), "which is the place of an earlier element too");
    is_used[place] = true;
    ++index;
  });
  return size;
}

// The number of places.
std::int64_t place_elements(const Binding& binding, std::size_t tensor, std::vector<Shape>& tables) {
  const TensorSpec& spec = binding.resolved().tensors[tensor];
  const auto found = binding.kernel().layouts.find(tensor);
  if (found == binding.kernel().layouts.end()) return spec.size();
  const LayoutSpec& layout = found->second;
  const std::int64_t size = layout.lanes > 0 ? place_channel_blocks(spec, layout.lanes, tables)
                                             : place_by_index(binding, tensor, layout, tables);
  std::erase_if(tables, [&](const Shape& table) { return table == Shape{0}; });
  if (tables.empty()) tables = {{0}};
  return size;
}

LayoutSpec read_layout(const JsonNode& node, bool is_output, const Scope& scope) {
  LayoutSpec layout;
  const std::optional<JsonNode> name = node.is_object() ? node.find("name") : node;
  if (node.is_object()) node.allow_keys(name ? Names{"name", "fill"} : Names{"size", "index", "fill"});
  if (name) {
    layout.lanes = name->one_of({"nc4hw4", "nc8hw8"}, "layout") == 0 ? 4 : 8;
    if (!is_output) layout.fill = Expression(0);
  } else {
    layout.size = {node.at("size"), scope};
    layout.index = {node.at("index"), with_coordinates(scope)};
  }
  if (node.is_object() && node.find("fill")) layout.fill.emplace(node.at("fill"), scope);
  return layout;
}

}  // namespace

Scope with_coordinates(Scope scope) {
  for (std::size_t dimension = 0; dimension < kMaxRank; ++dimension)
    scope.add_parameter(fmt::format("i{}", dimension), kFirstCoordinate + dimension);
  return scope;
}

std::size_t highest_rank_of(const LayoutSpec& layout) {
  std::size_t rank = kMaxRank;
  const auto is_slowest = [&](const Symbol& symbol) {
    return symbol.is_parameter(kFirstCoordinate + rank - 1);
  };
  while (layout.lanes == 0 && rank > 1 && !layout.index.mentions(is_slowest)) --rank;
  return rank;
}

void read_layouts(const JsonNode& root, Manifest& manifest, const Scope& scope) {
  const std::vector<TensorName>& tensors = manifest.op->info().tensors;
  Names names;
  for (const TensorName& tensor : tensors) names.push_back(tensor.name);
  if (root.find("layouts")) root.at("layouts").allow_keys(names);
  for (const auto& [name, node] : root.members_of("layouts")) {
    if (!contains(names, to_lower(name))) continue;
    const auto tensor = static_cast<std::size_t>(manifest.op->tensor_index(to_lower(name)));
    const Role role = tensors[tensor].role;
    if (std::ranges::count(manifest.supports.forms.at("strided"), true) > 0 &&
        (role == Role::input || role == Role::output))
      node.fail("a tensor with a layout cannot be strided; take `strided` out of `supports`");
    if (const auto found = manifest.padding.find(tensor); found != manifest.padding.end()) {
      const Padding& padding = found->second;
      if (padding.row_multiple.text() != "1" || !padding.border.empty() || padding.fill)
        node.fail(
            "a layout has its own spare places, so the tensor's `padding` can only be `read_after_bytes`");
    }
    manifest.layouts[tensor] = read_layout(node, role == Role::output, scope);
  }
}

Buffer laid_out(const Binding& binding, std::size_t tensor) {
  const Manifest& kernel = binding.kernel();
  Buffer buffer = binding.buffer(tensor);
  const std::size_t output = buffer.output < 0 ? tensor : kernel.op->input_count() + buffer.output;
  const std::int64_t size = place_elements(binding, tensor, buffer.layout);
  if (std::vector<Shape> other;
      output != tensor && (place_elements(binding, output, other) != size || other != buffer.layout)) {
    throw ManifestError(fmt::format("{}: $.layouts: in place, {} and {} need the same layout",
                                    kernel.path.string(), binding.resolved().name(tensor).name, buffer.name),
                        false);
  }
  if (buffer.layout.empty()) {
    // An output's padding starts with its fill, and must end with it.
    const auto padding = kernel.padding.find(output);
    buffer.has_final_fill = buffer.output >= 0 && padding != kernel.padding.end() && padding->second.fill;
    buffer.final_fill = buffer.fill;
    return buffer;
  }
  const DTypeTraits& type = traits(buffer.dtype);
  buffer.bytes += (size - binding.resolved().tensors[tensor].size()) * type.bytes;
  buffer.padded.extents = {size};
  const auto read_fill = [&](std::size_t of, bool& has_fill, double& fill) {
    const std::optional<Expression>& stated = kernel.layouts.at(of).fill;
    has_fill = stated.has_value();
    if (!stated) return;
    fill = is_float(buffer.dtype) ? binding.evaluate(*stated)
                                  : static_cast<double>(binding.whole(*stated, type.lowest, type.highest));
  };
  if (buffer.input >= 0) read_fill(tensor, buffer.has_fill, buffer.fill);
  if (buffer.output >= 0) read_fill(output, buffer.has_final_fill, buffer.final_fill);
  return buffer;
}

}  // namespace fuselab
