#pragma once

#include "harness/model/import/graph_builder.h"

// The layers that several formats have, in terms of fuselab's operators. These throw CaseError.
namespace fuselab {

// On the device if one of fuselab's operators has this form of it, and otherwise on the host. `result` has
// the type and the quantization that are wanted, which the value that is given may still lack.
ValueId add_pool(GraphBuilder& builder, ValueId input, const Pooling& pooling,
                 const std::optional<Value>& result = std::nullopt);
// As `reduce_op` names them. The mean or the largest of a whole image in this layout is a pool.
ValueId add_reduction(GraphBuilder& builder, const std::string& name, ValueId input, const Shape& axes,
                      bool keeps_axes, Layout layout, const std::optional<Value>& result = std::nullopt);
// Over the axes from `first` to `last` together.
ValueId add_softmax(GraphBuilder& builder, ValueId input, std::size_t first, std::size_t last,
                    float scale = 1);
ValueId add_log_softmax(GraphBuilder& builder, ValueId input, const Shape& axes);
// `op` is layer_norm or rms_norm, over the axes from `first` on. Gamma and beta may be absent, and may
// broadcast.
ValueId add_norm(GraphBuilder& builder, const char* op, ValueId input, std::size_t first, float epsilon,
                 ValueId gamma = kAbsent, ValueId beta = kAbsent);
// As NumPy's matmul, after an optional transpose of either side's matrices.
ValueId add_matmul(GraphBuilder& builder, ValueId left, ValueId right, bool transposes_left = false,
                   bool transposes_right = false);

// Each has a value for the height and one for the width.
struct Upsampling {
  Shape stride;
  Shape dilation;
  // What is cut from the start of the full result, and the extents of what is kept.
  Shape before;
  Shape extents;
};
// In NHWC, with weights of (out channels, height, width, in channels).
ValueId add_transposed_conv(GraphBuilder& builder, ValueId input, ValueId weights, ValueId bias,
                            const Upsampling& upsampling);

// Between channels and blocks of pixels. With `is_channel_first`, a block's channels lie apart.
ValueId add_depth_to_space(GraphBuilder& builder, ValueId input, Layout layout, std::int64_t block,
                           bool is_reversed, bool is_channel_first = false);

// As in Python: negative positions count from the end, and both are clamped.
Shape sliced(std::int64_t extent, std::int64_t begin, std::int64_t end, std::int64_t step);
ValueId add_slice(GraphBuilder& builder, ValueId input, std::int64_t axis, std::int64_t begin,
                  std::int64_t end, std::int64_t step = 1);
ValueIds add_split(GraphBuilder& builder, ValueId input, std::int64_t axis, const Shape& sizes);
// If the value is one of the graph's inputs, moved about or cast, that input is drawn from these whole
// numbers.
void draw_within(GraphBuilder& builder, ValueId value, const Range& numbers);
// Adds a host operator whose second input has positions along axes with these extents, in turn.
ValueId add_indexing(GraphBuilder& builder, HostOp host_op, const ValueIds& inputs, const Shape& extents);
// As ONNX's GatherND, or with `updates` as its ScatterND.
ValueId add_indexing_by_rows(GraphBuilder& builder, ValueId input, ValueId positions,
                             ValueId updates = kAbsent);
ValueId add_gather(GraphBuilder& builder, ValueId input, std::int64_t axis, ValueId positions);
ValueId add_broadcast(GraphBuilder& builder, ValueId input, const Shape& shape);
ValueId add_tile(GraphBuilder& builder, ValueId input, const Shape& repeats);

}  // namespace fuselab
