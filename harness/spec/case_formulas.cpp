#include "harness/spec/case_formulas.h"

#include "harness/spec/formula/definition.h"
#include "reference/common/geometry.h"

namespace fuselab {
namespace {

Formulas image_shape(Layout layout, const ShapeFormula& n, const ShapeFormula& h, const ShapeFormula& w,
                     const ShapeFormula& c) {
  return layout == Layout::nchw ? Formulas{n, c, h, w} : Formulas{n, h, w, c};
}

}  // namespace

Shape extents_of(const Case& c) {
  Shape extents = c.shape;
  for (const Field& field : c.op->info().fields) {
    if (!is_extent(field) || c.op->info().is_formula()) continue;
    const Shape more = field.kind == FieldKind::shape ? c.extents(field.name) : Shape{c.count(field.name)};
    extents.insert(extents.end(), more.begin(), more.end());
  }
  return extents;
}

ImageFormulas::ImageFormulas(const Formulas& shape, Layout layout) {
  const std::span all(shape);
  if (layout == Layout::samples && shape.size() > 1) {
    *this = {{shape.begin() + 1, shape.end()}, Layout::nhwc};
    h = h * n;
    n = shape.front();
    return;
  }
  const bool is_planar = layout == Layout::nchw;
  n = product_of(all.first(std::max<std::size_t>(all.size(), 3) - 3));
  h = extent_from_last(shape, is_planar ? 1 : 2);
  w = extent_from_last(shape, is_planar ? 0 : 1);
  c = extent_from_last(shape, is_planar ? 2 : 0);
}

CaseFormulas::CaseFormulas(Case c) : resolved(std::move(c)), extents(extents_of(resolved.c)) {
  Formulas all;
  while (all.size() < extents.size())
    all.emplace_back(Symbol{Symbol::Kind::variable, all.size()}, Range{1, kMostElements});
  for (const TensorSpec& spec : resolved.tensors) shapes.emplace_back(spec.shape.begin(), spec.shape.end());
  if (const Definition* definition = definition_of(*resolved.c.op)) {
    follow_file(*definition, all);
  } else if (!follow_builtin(all)) {
    broadcast = resolved.broadcast ? 1 : 0;
    for (std::size_t axis = 0; axis < all.size(); ++axis)
      same_form.require({"==", {all[axis], static_cast<double>(extents[axis])}});
  }
  for (Formulas& shape : shapes) {
    for (ShapeFormula& extent : shape) {
      defined.require_whole(extent, {.low = 1});
      extent = extent.whole_within({1, kMostElements});
    }
  }
}

void CaseFormulas::follow_file(const Definition& definition, const Formulas& axes) {
  const Variables own(resolved.c);
  const auto formula = [&](const Expression& expression) {
    return ShapeFormula::of(expression.tree(), [&](const Symbol& variable) {
      return variable.index < axes.size() ? axes[variable.index] : own[variable.index];
    });
  };
  const Names& symbols = definition.info.symbols;
  for (std::size_t at = 0; at < symbols.size(); ++at)
    named.emplace(symbols[at], at < axes.size() ? axes[at] : formula(definition.lets[at - axes.size()]));
  for (const Expression& requirement : definition.requirements) defined.require(formula(requirement).holds());
  for (std::size_t tensor = 0; tensor < shapes.size(); ++tensor) {
    const TensorDefinition& stated = definition.tensors[tensor];
    same_form.require({"==", {formula(stated.condition).truth(), shapes[tensor].empty() ? 0.0 : 1.0}});
    if (!shapes[tensor].empty()) std::ranges::transform(stated.shape, shapes[tensor].begin(), formula);
  }
}

// Operators in C++ compute with numbers, so their rules are stated here as formulas. A unit test compares the
// two. False for one that has none.
bool CaseFormulas::follow_builtin(const Formulas& all) {
  const Case& c = resolved.c;
  const std::string& op = c.op->info().name;
  const Formulas shape(all.begin(), all.begin() + std::ssize(c.shape));
  const Formulas further(all.begin() + std::ssize(c.shape), all.end());
  const ImageFormulas image(shape, c.op->find_field("layout") != nullptr ? layout_of(c) : Layout::nhwc);
  if (c.op->find_field("out_channels") != nullptr) named.emplace("out_channels", further.front());
  if (contains({"activation", "batch_norm", "add_mul_add", "yolo"}, op)) {
    set_shapes(shape, image.c);
    if (op == "yolo") defined.require({"==", {image.c % static_cast<double>(c.count("classes") + 5), 0}});
  } else if (op == "elementwise") {
    follow_broadcast(shape, further.empty() ? shape : further);
  } else if (op == "fold_batch_norm") {
    const ShapeFormula channels = c.choice("into") == "conv" ? image.n : image.c;
    set_shapes(shape, channels);
    set_shape("folded_bias", {channels});
  } else if (op == "conv" || op == "depthwise") {
    follow_window(shape);
  } else if (op == "fully_connected") {
    set_shapes({shape.front(), further.front()}, further.front());
    set_shape("src", shape);
    set_shape("weights", {further.front(), product_of(std::span(shape).subspan(1))});
  } else if (op == "winograd_output") {
    named.emplace("tiles_x", ShapeFormula("ceil_div", {image.w, symbol("tile_w")}));
    named.emplace("tiles_y", ShapeFormula("ceil_div", {image.h, symbol("tile_h")}));
    const Formulas points{image.n, shapes[0][1], symbol("tiles_y") * symbol("tiles_x"), image.c};
    set_shapes(shape, image.c);
    set_shape("src", points);
  } else {
    return false;
  }
  return true;
}

void CaseFormulas::follow_broadcast(const Formulas& lhs, const Formulas& rhs) {
  Formulas result;
  for (std::size_t dimension = std::max(lhs.size(), rhs.size()); dimension-- > 0;) {
    const ShapeFormula left = extent_from_last(lhs, dimension);
    const ShapeFormula right = extent_from_last(rhs, dimension);
    result.push_back(left.text() == right.text() ? left : ShapeFormula("max", {left, right}));
    if (left.text() == right.text()) continue;
    const ShapeFormula differ("!=", {left, right});
    defined.require({"||", {{"==", {left, right}}, {"==", {{"min", {left, right}}, 1}}}});
    broadcast = ShapeFormula("max", {broadcast, differ});
  }
  shapes = {lhs, rhs, result};
  if (resolved.c.in_place && !broadcast.term.is_constant())
    defined.require({"==", {product_of(lhs), product_of(result)}});
}

void CaseFormulas::follow_window(const Formulas& shape) {
  const Case& c = resolved.c;
  const Layout layout = layout_of(c);
  const ImageFormulas image(shape, layout);
  const auto outputs = [&](const ShapeFormula& extent, const std::string& axis, const char* before,
                           const char* after) -> ShapeFormula {
    const ShapeFormula stride = symbol("stride_" + axis);
    const ShapeFormula reach = symbol("dilation_" + axis) * (symbol("kernel_" + axis) - 1);
    if (c.fields.at("padding") != FieldValue(std::string("same")))
      return {"ceil_div", {extent - (reach - symbol(before) - symbol(after)), stride}};
    const ShapeFormula total("max", {0, reach - (extent - 1) % stride});
    named.emplace(before, floor_div(total, 2));
    named.emplace(after, ShapeFormula("ceil_div", {total, 2}));
    return {"ceil_div", {extent, stride}};
  };
  const bool is_conv = named.contains("out_channels");
  const auto count = static_cast<double>(c.count(is_conv ? "groups" : "depth_multiplier"));
  const ShapeFormula channels = is_conv ? symbol("out_channels") : image.c * count;
  set_shapes(image_shape(layout, image.n, outputs(image.h, "h", "pad_top", "pad_bottom"),
                         outputs(image.w, "w", "pad_left", "pad_right"), channels),
             channels);
  set_shape("src", shape);
  Formulas weights = image_shape(layout, channels, symbol("kernel_h"), symbol("kernel_w"),
                                 is_conv ? ShapeFormula("/", {image.c, count}) : channels);
  if (is_conv) defined.require({"==", {channels % count, 0}});
  if (!is_conv) weights.erase(weights.begin());
  set_shape("weights", weights);
}

// Inputs and outputs get the shape, and all other tensors are vectors.
void CaseFormulas::set_shapes(const Formulas& data, const ShapeFormula& channels) {
  for (const TensorName& tensor : resolved.c.op->info().tensors)
    set_shape(tensor.name,
              tensor.role == Role::input || tensor.role == Role::output ? data : Formulas{channels});
}

void CaseFormulas::set_shape(std::string_view tensor, const Formulas& shape) {
  if (Formulas& own = shapes.at(resolved.c.op->tensor_index(tensor)); !own.empty()) own = shape;
}

ShapeFormula CaseFormulas::symbol(const std::string& name) const {
  if (const auto found = named.find(name); found != named.end()) return found->second;
  const Names& symbols = resolved.c.op->info().symbols;
  return resolved.symbols.at(std::ranges::find(symbols, name) - symbols.begin());
}

}  // namespace fuselab
