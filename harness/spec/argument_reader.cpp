#include "harness/spec/argument_reader.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/spec/cpu_target.h"

namespace fuselab {
namespace {

using Arguments = std::vector<ArgumentSpec>;

class ArgumentReader {
 public:
  ArgumentReader(const Manifest& manifest, const Scope& scope)
      : manifest_(manifest), scope_(scope), is_cpu_(cpu_target(manifest.backend) != nullptr) {}

  Arguments read(const JsonNode& list, bool in_struct) const {
    Arguments all;
    for (const JsonNode& node : list.elements()) {
      for (ArgumentSpec& argument : read_forms(node, in_struct)) {
        if (node.is_object() && node.find("if")) argument.condition = {node.at("if"), scope_};
        const bool is_opencl_memory =
            argument.kind == ArgumentKind::local || argument.kind == ArgumentKind::image;
        if (is_cpu_ && is_opencl_memory) node.fail("NEON kernels have no local memory and no images");
        if (in_struct && !is_cpu_ && (is_opencl_memory || argument.kind == ArgumentKind::pointer))
          node.fail("an OpenCL struct holds only scalars, vectors, arrays and structs");
        all.push_back(std::move(argument));
      }
    }
    return all;
  }

 private:
  std::size_t read_memory(const JsonNode& node, bool with_buffers = true) const {
    Names names;
    for (const TensorName& tensor : manifest_.op->info().tensors) names.push_back(tensor.name);
    for (const auto& buffer : manifest_.buffers) {
      if (with_buffers) names.push_back(buffer.first);
    }
    // A buffer hides an opt-in tensor of its name.
    const auto last = std::find(names.rbegin(), names.rend(), names[node.one_of(names, "tensor")]);
    return names.rend() - last - 1;
  }

  ArgumentSpec read_pointer(const JsonNode& node) const {
    const auto is_null = [](const auto& buffer) { return buffer.first == "null"; };
    if (node.json().is_null() || (node.json() == "null" && std::ranges::none_of(manifest_.buffers, is_null)))
      return {};
    return {.memory = read_memory(node)};
  }

  static ArgumentSpec integer(std::string_view type, Expression value) {
    return {
        .kind = ArgumentKind::integer, .type = find_scalar_type(type).first, .values = {std::move(value)}};
  }

  // ACL's lists stand for plain arguments.
  Arguments read_acl(const JsonNode& node) const {
    const std::size_t tensor = read_memory(node.at("acl"), false);
    Arguments list{{.memory = tensor}};
    const auto add = [&](const std::string& attribute) {
      const std::string text = manifest_.op->info().tensors[tensor].name + "." + attribute;
      list.push_back(integer("uint", {text, node.place(), scope_}));
    };
    if (const std::optional<JsonNode> form = node.find("form")) {
      node.allow_keys({"acl", "form", "offset", "if"});
      const std::vector<Names> attributes{{"stride1", "stride2", "dim0", "dim1", "dim2"},
                                          {"stride1", "stride2", "stride3", "dim0", "dim1", "dim2", "dim3"}};
      const std::size_t position =
          form->one_of({"tensor3d_t", "tensor4d_t", "tensor4d_ro_t", "tensor4d_wo_t"}, "form");
      std::ranges::for_each(attributes[position == 0 ? 0 : 1], add);
    } else {
      node.allow_keys({"acl", "rank", "step", "offset", "if"});
      const auto rank = static_cast<std::size_t>(node.at("rank").whole(1, kMaxRank, "a rank"));
      const std::vector<JsonNode> steps = node.elements_of("step");
      if (steps.size() > rank) node.at("step").fail(fmt::format("a tensor of rank {0} has {0} steps", rank));
      for (std::size_t dimension = 0; dimension < rank; ++dimension) {
        add(fmt::format("stride{}", dimension));
        add(fmt::format("stride{} * ({})", dimension,
                        dimension < steps.size() ? Expression(steps[dimension], scope_).text() : "1"));
      }
    }
    add("offset");
    if (const std::optional<JsonNode> offset = node.find("offset")) list.back().values = {{*offset, scope_}};
    return list;
  }

  // In a struct, a list of scalars is an array.
  ArgumentSpec read_value(const JsonNode& node, const ScalarType& type, std::size_t lanes,
                          bool in_struct) const {
    ArgumentSpec argument{.kind = lanes > 1           ? ArgumentKind::vector
                                  : type.is_integer() ? ArgumentKind::integer
                                                      : ArgumentKind::real,
                          .type = &type};
    for (const JsonNode& value : lanes > 1 || in_struct ? node.one_or_many() : std::vector{node})
      argument.values.emplace_back(value, scope_);
    if (type.name == "size_t" && (!is_cpu_ || lanes > 1)) node.fail("a size_t is a scalar of a NEON kernel");
    if (lanes > 1 && argument.values.size() != lanes)
      node.fail(fmt::format("a {0}{1} has {1} elements, not {2}", type.name, lanes, argument.values.size()));
    if (lanes > 1 && is_cpu_ && lanes * type.bytes != 8 && lanes * type.bytes != 16)
      node.fail("a NEON vector has 8 or 16 bytes");
    return argument;
  }

  ArgumentSpec read_buffer_image(const JsonNode& node) const {
    node.allow_keys({"image1d_buffer", "width", "pixel", "if"});
    Names pixels;
    for (const std::string type : {"char", "uchar", "short", "ushort", "int", "uint", "half", "float"})
      pixels.insert(pixels.end(), {type, type + "2", type + "4"});
    return {.kind = ArgumentKind::image,
            .memory = read_memory(node.at("image1d_buffer")),
            .values = {{node.at("width"), scope_}, Expression{1}},
            .pixel = pixels[node.at("pixel").one_of(pixels, "type of pixel")]};
  }

  Arguments read_forms(const JsonNode& node, bool in_struct) const {
    if (node.json() == "begin" || node.json() == "end") return {integer("long", {node, scope_})};
    if (node.is_string() || node.json().is_null()) return {read_pointer(node)};
    if (!node.is_object()) node.fail_type(R"(a tensor's name, or an object such as {"int": "dst.size"})");
    if (node.find("acl")) return read_acl(node);
    if (const std::optional<JsonNode> image = node.find("image2d")) {
      node.allow_keys({"image2d", "width", "height", "if"});
      return {{.kind = ArgumentKind::image,
               .memory = read_memory(*image),
               .values = {{node.at("width"), scope_}, {node.at("height"), scope_}}}};
    }
    if (node.find("image1d_buffer")) return {read_buffer_image(node)};
    Names forms{"tensor", "struct", "local_bytes", "image2d", "image1d_buffer", "acl"};
    for (const auto& [name, value] : node.members()) {
      const std::string key = to_lower(name);
      const auto [type, lanes] = find_scalar_type(key);
      if (type == nullptr && !contains(forms, key)) continue;
      node.allow_keys({key, "if"});
      if (type != nullptr) return {read_value(value, *type, lanes, in_struct)};
      if (key == "tensor") return {read_pointer(value)};
      if (key == "local_bytes") return {{.kind = ArgumentKind::local, .values = {{value, scope_}}}};
      if (value.elements().empty()) value.fail("a struct needs a member");
      return {{.kind = ArgumentKind::structure, .members = read(value, true)}};
    }
    for (const ScalarType& type : kScalarTypes) forms.emplace_back(type.name);
    for (const auto& [key, value] : node.members()) {
      if (key != "if") value.fail(unknown_name("kind of argument", key, forms));
    }
    node.fail("an argument needs one of " + join(forms, ", "));
  }

  const Manifest& manifest_;
  const Scope& scope_;
  bool is_cpu_;
};

}  // namespace

std::vector<ArgumentSpec> read_arguments(const JsonNode& list, const Manifest& manifest, const Scope& scope) {
  return ArgumentReader(manifest, scope).read(list, false);
}

}  // namespace fuselab
