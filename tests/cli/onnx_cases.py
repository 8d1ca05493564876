"""Runs ONNX's node tests through `fuselab graph`. Each must agree, or be refused for a cause that is true of it."""

import collections
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

NODE_TESTS = Path(os.environ.get("ONNX_NODE_TESTS", "/usr/share/libonnx-testdata/data/node"))
ON_REFERENCE = (
    "--fallback",
    "activation,elementwise,add_mul_add,batch_norm,conv,depthwise,fully_connected,transposed_conv,matmul,"
    "max_pool,average_pool,softmax,layer_norm,rms_norm",
)

# The operators that docs/models.md lists. Some case of each must agree, if the node tests have one.
KNOWN = {
    *("Conv", "Gemm", "MatMul", "BatchNormalization", "Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "PRelu", "Sum"),
    *("Clip", "Relu", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "Tanh", "Softplus", "HardSwish", "Swish", "Gelu"),
    *("Abs", "Sqrt", "Neg", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "Reshape", "Flatten"),
    *("Squeeze", "Unsqueeze", "Transpose", "Concat", "Split", "Slice", "Gather", "Pad", "Resize", "Upsample"),
    *("Softmax", "ReduceMean", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "Shape", "Constant"),
    *("ConstantOfShape", "Identity", "Dropout", "ConvTranspose", "LayerNormalization", "RMSNormalization", "LRN"),
    *("InstanceNormalization", "LogSoftmax", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Tan", "Atan", "Floor"),
    *("Ceil", "Round", "Sign", "ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2", "Where"),
    *("ReduceSumSquare", "ArgMax", "ArgMin", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or"),
    *("Xor", "Not", "IsNaN", "Expand", "Tile", "Range", "Size", "DepthToSpace", "SpaceToDepth", "QLinearConv"),
    *("QLinearMatMul", "ConvInteger", "MatMulInteger", "DynamicQuantizeLinear", "CumSum", "Trilu", "TopK", "GatherND"),
    *("ScatterND", "GatherElements", "LSTM", "GRU"),
}
NUMPY_TYPES = {*range(TensorProto.FLOAT, TensorProto.BFLOAT16)} - {
    TensorProto.STRING,
    TensorProto.COMPLEX64,
    TensorProto.COMPLEX128,
}


class NodeTest:
    def __init__(self, folder):
        self.name = folder.name
        self.model = onnx.load(str(folder / "model.onnx"))
        self.nodes = self.model.graph.node
        self.operators = {node.op_type for node in self.nodes}
        self.inputs = self.tensors(folder, "input", self.model.graph.input)
        self.outputs = self.tensors(folder, "output", self.model.graph.output)

    @staticmethod
    def tensors(folder, kind, infos):
        """By their names, without sequences and optionals."""
        found = {}
        for index, info in enumerate(infos):
            if info.type.HasField("tensor_type"):
                found[info.name] = onnx.load_tensor(str(folder / "test_data_set_0" / f"{kind}_{index}.pb"))
                # Some releases store bfloat16 as uint16.
                found[info.name].data_type = info.type.tensor_type.elem_type
        return found

    def run(self, project, options, variables):
        """The first `variables` inputs come from files, and the others become constants of the model."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        arguments = ["graph", "model.onnx", "-o", "results.json", "--dump", "out", *options]
        # This spares the start of a device.
        arguments += [] if self.operators <= KNOWN else ["--dry-run"]
        for index, (name, tensor) in enumerate(self.inputs.items()):
            if index >= variables:
                model.graph.initializer.append(tensor)
                model.graph.initializer[-1].name = name
            elif tensor.data_type in NUMPY_TYPES:
                np.save(project.folder / f"{index}.npy", numpy_helper.to_array(tensor))
                arguments += ["--inputs", f"{name}={index}.npy"]
        (project.folder / "model.onnx").write_bytes(model.SerializeToString())
        (project.folder / "results.json").unlink(missing_ok=True)
        shutil.rmtree(project.folder / "out", ignore_errors=True)
        process = project.start(*arguments)
        out, err = process.communicate()
        if process.returncode == 2:
            assert self.is_true_cause(err.splitlines()[0], variables), err
            return err
        # A run exits 3 if no kernel took part, or if an operator is unknown.
        assert process.returncode in (0, 3), out + err
        for line in project.read("results.json")["graph"].get("unknown", []):
            assert (process.returncode, self.is_true_cause(line, variables)) == (3, True), line
            return line
        for name, tensor in self.outputs.items():
            for suffix in (".npy", ".expected.npy"):
                assert_same(np.load(project.folder / "out" / (name + suffix)), numpy_helper.to_array(tensor))
        return None

    def type_names(self):
        numbers = {info.type.tensor_type.elem_type for info in (*self.model.graph.input, *self.model.graph.output)}
        for attribute in (attribute for node in self.nodes for attribute in node.attribute):
            numbers |= {attribute.t.data_type, attribute.i if attribute.name == "to" else 0}
        numbers |= {tensor.data_type for tensor in self.model.graph.initializer}
        return {name.lower() for name, number in TensorProto.DataType.items() if number in numbers - {0}}

    def is_true_cause(self, line, variables):
        attributes = {attribute.name: attribute for node in self.nodes for attribute in node.attribute}
        tensors = (*self.inputs.values(), *self.outputs.values())

        def has(name, holds):
            return name in attributes and holds(attributes[name])

        causes = {
            r"unknown operator (\w+)( of \S+)?$": lambda name, domain: name in self.operators - KNOWN or domain,
            r"unknown attribute '(\w+)'": lambda name: name in attributes,
            r"operator \w+ with (\w+) '(\w+)'$": lambda name, text: has(name, lambda one: one.s.decode() == text),
            r"(?:type|operator \w+ on|operator \w+ to) (\w+)$": lambda name: name in self.type_names(),
            r"its type is a sequence": lambda: len(self.inputs) < len(self.model.graph.input),
            r"with an input '(.*)' that is not a constant": lambda _: variables > 0,
            r"further output of (\w+)": lambda name: any(n.op_type == name and n.output[1:] for n in self.nodes),
            r"no empty tensors|positive extents": lambda: (
                any(0 in tensor.dims for tensor in tensors) or len(self.nodes) > 1
            ),
            r"s32 cannot hold the value": lambda: "int64" in self.type_names(),
            r"Gemm on other than matrices": lambda: len(tensors[0].dims) != 2,
            r"in other than one or two dimensions": lambda: len(tensors[0].dims) not in (3, 4),
            r"with the attribute (\w+)$": lambda name: name in attributes,
            r"with peepholes": lambda: len(self.nodes[0].input) == 8,
            r"with select_last_index": lambda: has("select_last_index", lambda one: one.i),
            r"as in training": lambda: "training" in self.name,
            r"with antialiasing": lambda: has("antialias", lambda one: one.i),
            r"with align_corners and a fractional size": lambda: "scales" in self.name and "align" in self.name,
            r"in blocks": lambda: has("block_size", lambda one: one.i),
            r"keeps double tensors in f32": lambda: "double" in self.type_names(),
        }
        return any((found := re.search(cause, line)) and holds(*found.groups()) for cause, holds in causes.items())


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    if expected.dtype.kind == "f":
        # These are ONNX's own tolerances, but for an absolute one that lets a sum cancel.
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
        assert actual.dtype == (np.float32 if expected.dtype == np.float64 else expected.dtype)
    else:
        assert (actual.dtype.kind in "iu", actual.tolist()) == (True, expected.tolist())


def run_node_tests(project, options, selected=lambda name: True, every_form=False):
    """Counts the cases by outcome, and gives the known operators of which none agrees."""
    counts = collections.Counter()
    agreeing, present, faults = set(), set(), []
    for folder in sorted(NODE_TESTS.iterdir()):
        if not selected(folder.name):
            continue
        test = NodeTest(folder)
        present |= test.operators & KNOWN
        count = len(test.inputs)
        try:
            outcome = "refused" if test.run(project, options, count) else "agree"
            # Parameters such as Reshape's shape are inputs here, and constants in real models.
            for variables in {min(count, 1), 0} - {count} if test.operators <= KNOWN else ():
                is_needed = outcome == "refused" and (variables == 1 or count == 1)
                if (is_needed or every_form) and not test.run(project, options, variables) and is_needed:
                    outcome = "agree with constants"
        except (AssertionError, OSError) as error:
            faults.append(f"{test.name}: {error}")
            continue
        counts[outcome] += 1
        agreeing |= set() if outcome == "refused" else test.operators
    print(f"{NODE_TESTS}: {dict(counts)}")
    assert not faults, "\n".join(faults)
    return counts, present - agreeing
