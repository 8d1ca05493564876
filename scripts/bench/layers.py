"""Every distinct layer of the networks that the kernels are measured on, at batch 1 and in NHWC to begin with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from common import Json

TYPES = {"f32": "f32", "f16": "f16", "int8": "qasymm8_signed"}
CLAMPS = ("identity", "relu", "relu6")


@dataclass(frozen=True)
class Layer:
    """An operator on `n` images of `h` by `w` pixels of `c` channels. In a matrix product, the last three are the
    batch, m and k."""

    op: str
    h: int
    w: int
    c: int
    out_channels: int = 0
    kernel: int = 1
    stride: int = 1
    activation: str = "identity"
    dtype: str = "f32"
    n: int = 1
    layout: str = "nhwc"

    def __str__(self) -> str:
        outputs = f"-{self.out_channels}" if self.out_channels else ""
        return f"{self.family}/{self.dtype}/{self.h}x{self.w}x{self.c}{outputs}/s{self.stride}/{self.activation}"

    @property
    def family(self) -> str:
        name = f"{self.op} {self.kernel}x{self.kernel}" if self.op in ("conv", "depthwise") else self.op
        return name if self.layout == "nhwc" else f"{name} {self.layout}"

    @property
    def padding(self) -> int:
        return 0 if self.op == "average_pool" else self.kernel // 2

    @property
    def weights(self) -> int:
        return self.c * max(self.out_channels, 1) * self.kernel**2

    @property
    def work(self) -> int:
        """The multiply-adds, or the elements where there are none."""
        taps = 1 if self.op == "average_pool" else self.kernel**2
        return self.n * self.h * self.w * self.c * max(self.out_channels, 1) * taps // self.stride**2

    def case(self) -> Json:
        """The layer as a case of a config."""
        shape = {"shape": [self.n, self.h, self.w, self.c]}
        image = {"shape": {"n": self.n, "h": self.h, "w": self.w, "c": self.c}, "layout": self.layout}
        rows = {"rows": self.n * self.h * self.w, "n": self.c}
        outputs = {"out_channels": self.out_channels}
        window = {"kernel_size": [self.kernel] * 2, "stride": [self.stride] * 2, "padding": [self.padding] * 4}
        weights = {"per_channel": self.dtype == "int8"}
        pool = {"n": self.n, "h": self.h, "w": self.w, "c": self.c}
        pool |= {f"{name}_{axis}": getattr(self, name) for name in ("kernel", "stride") for axis in "hw"}
        pool |= {f"pad_{side}": self.padding for side in ("top", "bottom", "left", "right")}
        product = {"op": "matmul", "batch": self.n * self.h, "m": self.w, "k": self.c, "n": self.out_channels}
        fields: dict[str, Json] = {
            "conv": {**image, **window, **weights, **outputs},
            "depthwise": {**image, **window, **weights},
            "fully_connected": {"shape": [self.n * self.w, self.c], **weights, **outputs},
            "matmul": product,
            "matmul_transposed": {**product, "transpose_b": True},
            "matmul_q4": {"m": self.n * self.w, "n": self.out_channels, "blocks": self.c // 32, "quantize_src": True},
            "add": {"op": "elementwise", "function": "add", **shape},
            "mul": {"op": "elementwise", "function": "mul", "rhs_shape": [self.n, 1, 1, self.c], **shape},
            "max_pool": pool,
            "average_pool": pool,
            "softmax": rows,
            "layer_norm": rows,
            "rms_norm": rows,
            "batch_norm": {"epsilon": 1e-5, **shape},
        }
        common = {"op": self.op, "dtype": TYPES.get(self.dtype, self.dtype), "activation": self.activation}
        return common | fields.get(self.op, shape)


class Network:
    """Collects layers, each of which takes the output of the last."""

    def __init__(self) -> None:
        self.side, self.channels = 224, 3
        self.layers: list[Layer] = []

    def add(self, op: str, outputs: int = 0, kernel: int = 1, stride: int = 1, activation: str = "identity") -> None:
        self.layers.append(Layer(op, self.side, self.side, self.channels, outputs, kernel, stride, activation))
        self.side = 1 if op == "average_pool" else self.side // stride
        self.channels = outputs or self.channels

    def inverted_residual(self, kernel: int, wide: int, outputs: int, stride: int, act: str, narrow: int = 0) -> None:
        """`narrow` is the channels of a squeeze-and-excite."""
        has_skip = stride == 1 and outputs == self.channels
        if wide != self.channels:
            self.add("conv", wide, activation=act)
        self.add("depthwise", 0, kernel, stride, act)
        if narrow:
            side = self.side
            self.add("average_pool", kernel=side)
            self.add("conv", narrow, activation="relu")
            self.add("conv", wide, activation="hard_sigmoid")
            self.side = side
            self.add("mul")
        self.add("conv", outputs)
        if has_skip:
            self.add("add")

    def classify(self, hidden: int = 0) -> list[Layer]:
        self.add("average_pool", kernel=self.side)
        if hidden:
            self.add("fully_connected", hidden, activation="hard_swish")
        self.add("fully_connected", 1000)
        return self.layers


def inverted_residuals(stages: list[tuple[int, int, int, int]]) -> list[Layer]:
    """A stage is a filter size, the output channels, the number of blocks and the first one's stride."""
    net = Network()
    net.add("conv", 32, 3, 2, "relu6")
    net.inverted_residual(3, 32, 16, 1, "relu6")
    for kernel, outputs, blocks, stride in stages:
        for block in range(blocks):
            net.inverted_residual(kernel, 6 * net.channels, outputs, 1 if block else stride, "relu6")
    net.add("conv", 1280, activation="relu6")
    return net.classify()


def mobilenet_v3_large() -> list[Layer]:
    net = Network()
    net.add("conv", 16, 3, 2, "hard_swish")
    early = [(3, 16, 16, 1, 0), (3, 64, 24, 2, 0), (3, 72, 24, 1, 0), (5, 72, 40, 2, 24), (5, 120, 40, 1, 32)]
    late = [(3, 240, 80, 2, 0), (3, 200, 80, 1, 0), (3, 184, 80, 1, 0), (3, 480, 112, 1, 120), (3, 672, 112, 1, 168)]
    late += [(5, 672, 160, 2, 168), (5, 960, 160, 1, 240)]
    for blocks, activation in ((early, "relu"), (late, "hard_swish")):
        for kernel, wide, outputs, stride, narrow in blocks:
            net.inverted_residual(kernel, wide, outputs, stride, activation, narrow)
    net.add("conv", 960, activation="hard_swish")
    return net.classify(1280)


def resnet50() -> list[Layer]:
    net = Network()
    net.add("conv", 64, 7, 2, "relu")
    net.add("max_pool", 0, 3, 2)
    for narrow, first_stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        net.layers.append(Layer("conv", net.side, net.side, net.channels, 4 * narrow, 1, first_stride))
        for stride in (first_stride, 1):
            net.add("conv", narrow, activation="relu")
            net.add("conv", narrow, 3, stride, "relu")
            net.add("conv", 4 * narrow)
            net.add("add", activation="relu")
    return net.classify()


def transformer(width: int = 256, heads: int = 4, prompt: int = 64) -> Iterator[Layer]:
    """One block, on a whole prompt and on one further token. The norms are left out, since no peer has them."""
    for tokens in (prompt, 1):
        for op in ("fully_connected", "matmul_q4"):
            yield Layer(op, 1, tokens, width, width)
            yield Layer(op, 1, tokens, width, 4 * width, activation="gelu" if op == "fully_connected" else "identity")
            yield Layer(op, 1, tokens, 4 * width, width)
        yield Layer("matmul_transposed", heads, tokens, width // heads, prompt)
        yield Layer("softmax", heads, tokens, prompt)
        yield Layer("matmul", heads, tokens, prompt, width // heads)
        yield Layer("add", 1, tokens, width)


NETWORKS = {
    "mobilenet_v2": inverted_residuals(
        [(3, 24, 2, 2), (3, 32, 3, 2), (3, 64, 4, 2), (3, 96, 3, 1), (3, 160, 3, 2), (3, 320, 1, 1)]
    ),
    "mobilenet_v3": mobilenet_v3_large(),
    "efficientnet_lite0": inverted_residuals(
        [(3, 24, 2, 2), (5, 40, 2, 2), (3, 80, 3, 2), (5, 112, 3, 1), (5, 192, 4, 2), (3, 320, 1, 1)]
    ),
    "resnet50": resnet50(),
    "transformer": list(transformer()),
}


def in_each_type(layer: Layer) -> Iterator[Layer]:
    yield layer
    if layer.op != "matmul_q4":
        yield replace(layer, dtype="f16")
    if layer.op not in ("conv", "depthwise", "fully_connected", "add", "mul"):
        return
    # In 8 bits, an activation that is no clamp is a layer of its own.
    is_fused = layer.activation in CLAMPS
    yield replace(layer, dtype="int8", activation=layer.activation if is_fused else "identity")
    if layer.activation == "hard_swish":
        h, w, c = layer.h // layer.stride, layer.w // layer.stride, layer.out_channels or layer.c
        yield Layer("activation", h, w, c, activation=layer.activation, dtype="int8")


def distinct_layers(networks: list[str]) -> list[Layer]:
    return list(dict.fromkeys(form for name in networks for layer in NETWORKS[name] for form in in_each_type(layer)))
