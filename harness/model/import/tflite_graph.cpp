#include <nlohmann/json.hpp>

#include "harness/model/import/operator_node.h"
#include "harness/model/import/tflite_node.h"
#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

// Tables may share one long list, so that a small file would otherwise take any time and memory.
constexpr std::size_t kMostTensorsOfNode = 1024;
constexpr std::size_t kLongestName = 200;
constexpr unsigned kMostTables = 300000;

template <typename Table>
const Table& entry_of(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, std::int64_t index,
                      const char* kind) {
  const std::int64_t count = list != nullptr ? list->size() : 0;
  if (index < 0 || index >= count) reject("it names {} {}, and the model has {}", kind, index, count);
  return *list->Get(static_cast<unsigned>(index));
}

std::string name_in(const flatbuffers::String* text) {
  return text != nullptr ? valid_utf8({text->c_str(), std::min<std::size_t>(text->size(), kLongestName)})
                         : "";
}

const tflite::Model& verified_model(const Path& file, const std::string& content) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(content.data());
  if (content.size() < 8 || !tflite::ModelBufferHasIdentifier(bytes))
    throw InputError(file.string() + ": this is not a TFLite model: it lacks the mark TFL3");
  if (flatbuffers::Verifier verifier(bytes, content.size(), 64, kMostTables);
      !tflite::VerifyModelBuffer(verifier))
    throw InputError(fmt::format(
        "{}: the model is truncated or corrupt: an offset leads outside the file, or it has over {} tables",
        file.string(), kMostTables));
  return *tflite::GetModel(bytes);
}

class TfliteReader {
 public:
  TfliteReader(const Path& file, const std::string& content, const ImportOptions& options)
      : file_(file), content_(content), model_(verified_model(file, content)), builder_(options) {
    translations_.merge(tflite_moves());
    translations_.merge(mediapipe_operators());
  }

  // The other graphs are the bodies of control flow.
  Graph read() {
    std::vector<Wiring> wiring;
    read_at(file_.string(), [&] {
      graph_ = &entry_of(model_.graphs(), 0, "graph");
      for (const std::int64_t index : wholes_of(graph_->inputs())) add_input(index);
      for (unsigned position = 0; graph_->nodes() != nullptr && position < graph_->nodes()->size();
           ++position)
        wiring.push_back(wiring_of(*graph_->nodes()->Get(position)));
    });
    builder_.add_nodes(wiring, [&](std::size_t position, const ValueIds& inputs) {
      return add_node(*graph_->nodes()->Get(static_cast<unsigned>(position)), wiring[position], inputs);
    });
    read_at(file_.string(), [&] {
      if (wholes_of(graph_->outputs()).empty()) reject("the model has no outputs");
      for (const std::int64_t index : wholes_of(graph_->outputs()))
        builder_.add_output(tensor_at(index).name);
    });
    remove_unread_nodes(builder_.graph());
    return std::move(builder_.graph());
  }

 private:
  struct Declared {
    const tflite::Tensor* source = nullptr;
    std::string name{};
    std::optional<Value> value{};
    // Why it has no value: the form that it gives an operator.
    std::string form{};
  };

  std::string_view bytes_of(const tflite::Tensor& tensor) const {
    if (tensor.buffer() == 0) return {};
    const tflite::Buffer& buffer = entry_of(model_.buffers(), tensor.buffer(), "buffer");
    if (buffer.offset() <= 1)
      return buffer.data() != nullptr ? std::string_view(reinterpret_cast<const char*>(buffer.data()->data()),
                                                         buffer.data()->size())
                                      : "";
    if (buffer.offset() > content_.size() || buffer.size() > content_.size() - buffer.offset())
      reject("its {} bytes at offset {} lie outside the file, which has {}", buffer.size(), buffer.offset(),
             content_.size());
    return std::string_view(content_).substr(buffer.offset(), buffer.size());
  }

  void read_tensor(Declared& tensor) {
    const tflite::Tensor& source = *tensor.source;
    if (source.is_variable()) throw UnknownForm("with a state");
    const Value value = tflite_value(source, tensor.name);
    const std::string_view bytes = bytes_of(source);
    const std::optional<Scaling> scaling = is_float(value.dtype) ? std::nullopt : tflite_scaling(source);
    // Only a list of no numbers is a constant without bytes.
    if (bytes.empty() && value.shape != Shape{0} && source.sparsity() == nullptr) {
      if (scaling && !value.quantization) throw UnknownForm("on 32-bit values with a scale");
    } else {
      // Its size is held to the limit before its values take any memory.
      const ValueId id = builder_.ids()[tensor.name] = builder_.add_value(
          {value.name, value.shape, value.dtype, value.quantization, std::make_shared<Tensor>()});
      builder_[id].constant = std::make_shared<Tensor>(tflite_constant(source, value, bytes));
      if (scaling) scalings_[id] = *scaling;
    }
    tensor.value = value;
  }

  // Each is read when it is first named.
  const Declared& tensor_at(std::int64_t index) {
    const tflite::Tensor& source = entry_of(graph_->tensors(), index, "tensor");
    const auto [known, is_new] = tensors_.try_emplace(index, Declared{&source, name_in(source.name())});
    Declared& tensor = known->second;
    if (!is_new) return tensor;
    while (tensor.name.empty() || !names_.insert(tensor.name).second)
      tensor.name += fmt::format("#{}", index);
    try {
      read_at(fmt::format("{}: the tensor '{}'", file_.string(), tensor.name), [&] { read_tensor(tensor); });
    } catch (const UnknownForm& form) {
      tensor.form = form.what();
    }
    return tensor;
  }

  // With -1 for the extents that may change.
  static Shape open_shape(const tflite::Tensor& tensor) {
    Shape shape = wholes_of(tensor.shape());
    const Shape open = wholes_of(tensor.open_shape());
    for (std::size_t axis = 0; open.size() == shape.size() && axis < shape.size(); ++axis)
      shape[axis] = open[axis] < 0 ? -1 : shape[axis];
    return shape;
  }

  void add_input(std::int64_t index) {
    const Declared& tensor = tensor_at(index);
    read_at(fmt::format("{}: the input '{}'", file_.string(), tensor.name), [&] {
      if (!tensor.value) reject("fuselab computes nothing {}", tensor.form);
      require_elements(*tensor.value);
      if (builder_.ids().contains(tensor.name)) return;
      builder_.add_input(*tensor.value, open_shape(*tensor.source));
      is_resized_ |= builder_[builder_.graph().inputs.back()].shape != tensor.value->shape;
    });
  }

  std::string type_of(const tflite::Node& node) const {
    const tflite::Code& code = entry_of(model_.codes(), node.code(), "operator code");
    const int number = std::max<int>(code.short_builtin(), static_cast<int>(code.builtin()));
    const auto builtin = static_cast<tflite::Builtin>(number);
    const std::string name =
        builtin == tflite::Builtin::CUSTOM ? name_in(code.custom()) : tflite::EnumNameBuiltin(builtin);
    return name.empty() ? fmt::format("number {}", number) : name;
  }

  static Shape tensors_of(const flatbuffers::Vector<std::int32_t>* list) {
    if (list != nullptr && list->size() > kMostTensorsOfNode)
      reject("a node has over {} inputs or outputs", kMostTensorsOfNode);
    return wholes_of(list);
  }

  // A node is named after its first output.
  Wiring wiring_of(const tflite::Node& node) {
    Wiring wiring{"", "", type_of(node), {}, {}};
    for (const std::int64_t index : tensors_of(node.inputs()))
      wiring.inputs.push_back(index != -1 && tensor_at(index).value ? tensor_at(index).name : "");
    for (const std::int64_t index : tensors_of(node.outputs()))
      wiring.outputs.push_back(tensor_at(index).name);
    // One that only changes a state has none.
    if (wiring.outputs.empty()) wiring.outputs.emplace_back();
    wiring.name = wiring.outputs.front();
    wiring.place = fmt::format("{}: the {} node '{}'", file_.string(), wiring.type, wiring.name);
    return wiring;
  }

  // Nothing if the model does not tell its shape.
  std::optional<Value> shaped_value(const Declared& tensor) const {
    const bool is_settled = !is_resized_ || std::ranges::count(open_shape(*tensor.source), -1) == 0;
    return tensor.value && is_settled && element_count(tensor.value->shape) > 0 ? tensor.value : std::nullopt;
  }

  ValueIds translate(const TfliteTranslation& translation, TfliteNode node) {
    ValueIds made;
    try {
      made = translation(node);
    } catch (const CaseError&) {
      if (std::ranges::none_of(node.inputs,
                               [&](ValueId id) { return id != kAbsent && builder_[id].quantization; }))
        throw;
      node.in_floats = true;
      made = translation(node);
    }
    if (made.size() != node.outputs.size())
      reject("it has {} outputs, and gives {}", node.outputs.size(), made.size());
    for (std::size_t output = 0; output < made.size(); ++output) {
      const Value& declared = node.outputs[output];
      const Value value = builder_[made[output]];
      const auto suits = [](std::int64_t stated, std::int64_t extent) {
        return stated == -1 || stated == extent;
      };
      if (value.shape.size() > kMaxRank ||
          (!declared.shape.empty() && !std::ranges::equal(declared.shape, value.shape, suits)))
        reject("it gives {}, and the model declares {}", shape_text(value.shape), shape_text(declared.shape));
      if (!value.constant && declared.quantization && declared.quantization->scales.size() > 1)
        reject("only constants can have a scale for each channel");
      if (value.dtype != declared.dtype || value.quantization != declared.quantization)
        made[output] = builder_.apply("convert", {made[output]}, declared);
    }
    return made;
  }

  ValueIds add_node(const tflite::Node& source, const Wiring& wiring, const ValueIds& inputs) {
    const Operator* own = builder_.options().operator_for(wiring.type);
    const auto translation = translations_.find(wiring.type);
    const bool is_known = own != nullptr || translation != translations_.end();
    if (is_known && inputs.size() < wiring.inputs.size()) return {};
    std::vector<std::optional<Value>> shaped;
    for (const std::int64_t index : wholes_of(source.outputs()))
      shaped.push_back(shaped_value(tensor_at(index)));
    try {
      if (!is_known) throw UnknownForm("");
      if (shaped.empty()) reject("it has no output");
      for (const std::int64_t index : wholes_of(source.inputs())) {
        if (index != -1 && !tensor_at(index).value) throw UnknownForm(tensor_at(index).form);
      }
      TfliteNode node{source, inputs, {}, builder_, scalings_};
      for (const std::int64_t index : wholes_of(source.outputs())) {
        const Declared& tensor = tensor_at(index);
        if (!tensor.value) throw UnknownForm(tensor.form);
        node.outputs.emplace_back(*tensor.value).shape = open_shape(*tensor.source);
      }
      return own == nullptr
                 ? translate(translation->second, node)
                 : add_operator_file_node(builder_, *own, inputs,
                                          JsonNode::of(custom_attributes(source), wiring.place), shaped);
    } catch (const UnknownForm& form) {
      std::size_t next = 0;
      return builder_.add_unknown(
          unknown_line(wiring, form), wiring, inputs,
          [&](const std::string& /*name*/) { return next < shaped.size() ? shaped[next++] : std::nullopt; });
    }
  }

  const Path& file_;
  const std::string& content_;
  const tflite::Model& model_;
  const tflite::Graph* graph_ = nullptr;
  TfliteTranslations translations_ = tflite_operators();
  GraphBuilder builder_;
  std::map<std::int64_t, Declared> tensors_;
  std::set<std::string> names_;
  std::map<ValueId, Scaling> scalings_;
  // An input has other sizes than those that the model's shapes were worked out for.
  bool is_resized_ = false;
};

}  // namespace

Graph read_tflite(const Path& file, const std::string& content, const ImportOptions& options) {
  return TfliteReader(file, content, options).read();
}

}  // namespace fuselab
