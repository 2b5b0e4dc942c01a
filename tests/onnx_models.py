"""ONNX models for the tests and the benchmarks, and onnxruntime as their reference."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm_path():
    return hf_hub_download(MINILM, "onnx/model.onnx")


def minilm_inputs(sentences, length=None):
    """Tokenised sentences, padded to `length` or else to the longest."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # From tokenizers 1.0 on.
    encoded = [tokenizer.encode(sentence) for sentence in sentences]
    tokens = [np.array(each.ids)[np.array(each.attention_mask, bool)] for each in encoded]
    ids = np.zeros((len(tokens), length or max(map(len, tokens))), "int64")
    for row, each in zip(ids, tokens):
        row[: len(each)] = each
    return {"input_ids": ids, "attention_mask": (ids != 0).astype("int64"), "token_type_ids": ids * 0}


def resnet50_with_random_weights(seed=0):
    """The graph that the onnx package ships, with weights that keep every activation near 1.

    Its input is "gpu_0/data_0", of shape (1, 3, 224, 224).
    """
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, random = model.graph, np.random.default_rng(seed)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: array.shape for name, array in stored.items() if array.dtype == "float32"}
    shapes |= {n.output[0]: tuple(stored[n.input[0]]) for n in graph.node if n.op_type == "ConstantOfShape"}

    def weight(name):
        shape = shapes[name]
        if len(shape) > 1:
            return random.standard_normal(shape, "float32") * math.sqrt(2 / math.prod(shape[1:]))
        if name.endswith(("_bn_s_0", "_bn_riv_0")):  # A block's last scale is small, or the sums would grow.
            return random.uniform(0.7, 1.3, shape) * (0.2 if name.endswith("2c_bn_s_0") else 1)
        return random.normal(0, 0.1, shape)

    nodes = [node for node in graph.node if node.op_type != "ConstantOfShape"]
    used = dict.fromkeys(name for node in nodes for name in node.input if name in shapes or name in stored)
    arrays = {name: weight(name).astype("float32") if name in shapes else stored[name] for name in used}
    inputs = [each for each in graph.input if each.name not in stored]
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "resnet50", inputs, graph.output, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=7)


def mobilenet_v2_with_random_weights(seed=0):
    """MobileNetV2 as PyTorch exports it: batch norms folded into the convolutions, and ReLU6 as Clip.

    Its input is "image", of shape (1, 3, 224, 224).
    """
    g, random = GraphBuilder(), np.random.default_rng(seed)

    def conv(x, inputs, outputs, size=1, stride=1, groups=1, is_linear=False):
        shape = (outputs, inputs // groups, size, size)
        weight = random.standard_normal(shape, "float32") * math.sqrt((2 - is_linear) / math.prod(shape[1:]))
        bias = random.normal(0, 0.1, outputs).astype("float32")
        x = g.Conv(x, weight, bias, group=groups, pads=[size // 2] * 4, strides=[stride] * 2)
        return x if is_linear else g.Clip(x, 0.0, 6.0)

    x, channels = conv(g.input("image", [1, 3, 224, 224]), 3, 32, size=3, stride=2), 32
    stages = zip((16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1))
    for outputs, blocks, first_stride in stages:
        for stride in (first_stride, *[1] * (blocks - 1)):
            wide = channels if outputs == 16 else 6 * channels
            y = x if wide == channels else conv(x, channels, wide)
            y = conv(conv(y, wide, wide, size=3, stride=stride, groups=wide), wide, outputs, is_linear=True)
            x, channels = g.Add(x, y) if (stride, channels) == (1, outputs) else y, outputs
    features = g.Flatten(g.GlobalAveragePool(conv(x, channels, 1280)))
    weight = random.standard_normal((1000, 1280), "float32") / math.sqrt(1280)
    return g.model(g.Gemm(features, weight, np.zeros(1000, "float32"), transB=1, outputs=["logits"]))


def onnxruntime_session(model, optimise=True):
    """A session on one thread, for a model or the file at a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def run_onnxruntime(model, inputs):
    """The outputs of a model, or of the file at a path."""
    return onnxruntime_session(model).run(None, inputs)


class GraphBuilder:
    """Writes an ONNX graph as calls: `g.Add(x, y)` adds a node and returns the name of its output.

    An operand that is not a name becomes an initializer: int64 from Python's ints, float32 from its floats.
    """

    def __init__(self, opset=18):
        self.opset, self.nodes, self.inputs, self.weights = opset, [], [], []

    def input(self, name, shape, dtype="float32"):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype("float32") if array.dtype == float and array is not operand else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op_type):
        def add_node(*operands, outputs=1, **attributes):
            names = (
                [f"t{len(self.nodes)}_{n}" for n in range(outputs)] if isinstance(outputs, int) else outputs
            )
            self.nodes.append(helper.make_node(op_type, list(map(self._name, operands)), names, **attributes))
            return names[0] if len(names) == 1 else names

        return add_node

    def graph(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "test", self.inputs, results, self.weights)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=8)


def causal_decoder(vocabulary=50, width=32, heads=4, positions=24, seed=0):
    """One GPT-style block with a key and value cache, its shapes computed as exporters compute them."""
    g, random, depth = GraphBuilder(opset=20), np.random.default_rng(seed), width // heads

    def weight(*shape):
        return (random.normal(size=shape) / math.sqrt(shape[0])).astype("float32")

    def size(x, axis):
        return g.Gather(g.Shape(x), axis)

    def shape(*sizes):
        return g.Concat(*(g.Unsqueeze(s, [0]) for s in sizes), axis=0)

    def linear(x, inputs, outputs):
        return g.Add(g.MatMul(x, weight(inputs, outputs)), weight(outputs))

    def norm(x):
        return g.LayerNormalization(x, 1 + weight(width), weight(width))

    ids = g.input("ids", ["batch", "new"], "int64")
    cache = [g.input(name, ["batch", heads, "past", depth]) for name in ("past_keys", "past_values")]
    batch, new, past = size(ids, 0), size(ids, -1), size(cache[0], 2)
    total = g.Add(past, new)
    x = g.Add(
        g.Gather(weight(vocabulary, width), ids), g.Gather(weight(positions, width), g.Range(past, total, 1))
    )
    query, *fresh = (
        g.Transpose(g.Reshape(part, shape(batch, new, heads, -1)), perm=[0, 2, 1, 3])
        for part in g.Split(linear(norm(x), width, 3 * width), axis=-1, num_outputs=3, outputs=3)
    )
    keys, values = (g.Concat(a, b, axis=2, outputs=[n]) for a, b, n in zip(cache, fresh, ("keys", "values")))
    lowest = numpy_helper.from_array(np.array([-np.inf], "float32"))
    mask = g.Trilu(g.ConstantOfShape(shape(new, total), value=lowest), g.Add(past, 1))
    wanted = shape(batch, -1, -1, total)  # PyTorch's expand spells "keep this size" as -1.
    mask = g.Expand(g.Unsqueeze(mask, [0, 1]), g.Where(g.Equal(wanted, -1), [1] * 4, wanted))
    scores = g.MatMul(query, g.Transpose(keys, perm=[0, 1, 3, 2]))
    scores = g.Div(scores, g.Sqrt(g.Cast(size(query, -1), to=onnx.TensorProto.FLOAT)))
    attended = g.Transpose(g.MatMul(g.Softmax(g.Add(scores, mask)), values), perm=[0, 2, 1, 3])
    x = g.Add(x, linear(g.Reshape(attended, [0, 0, -1]), width, width))
    x = g.Add(x, linear(g.Gelu(linear(norm(x), width, 4 * width), approximate="tanh"), 4 * width, width))
    last = g.Squeeze(g.Slice(norm(x), [-1], [2**63 - 1], [1]), [1])
    logits = g.Gemm(last, weight(vocabulary, width), transB=1, outputs=["logits"])
    return g.model(logits, keys, values, g.ArgMax(logits, axis=1, keepdims=0, outputs=["next"]))
