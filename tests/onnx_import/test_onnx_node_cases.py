"""The onnx package's own node tests, through tvmlite.onnx_backend.

All are interpreted, and a sample is compiled. With TVMLITE_ALL_ONNX_CASES=1 all are compiled; -s counts.
"""

import functools
import os
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from tvmlite import onnx_backend, relay
from tvmlite.errors import UnsupportedError
from tvmlite.frontend._bodies import BY_BODY
from tvmlite.frontend._protobuf import _DTYPES, all_nodes
from tvmlite.ir._traversal import replace

# The operators that transformers, MLPs and plain CNNs export to. The importer takes some more.
CORE = """Abs Acos Acosh Add And ArgMax Asin Asinh Atan Atanh AveragePool BatchNormalization BitwiseNot Cast
    CastLike Ceil Clip Concat Constant ConstantOfShape Conv Cos Cosh Div Dropout Equal Erf Exp Expand Flatten
    Floor Gather Gelu Gemm GlobalAveragePool Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mul Neg Not Or Pad Pow
    Range ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Round Shape Sigmoid Sign Sin Sinh Slice
    Softmax Softplus Split Sqrt Squeeze Sub Sum Tan Tanh Transpose Trilu Unsqueeze Where Xor"""
BATCH = 60
# Each node rounds to float16, and two of the 192 results end up two float16 steps from the expected ones.
LOOSER_RTOL = {"test_attention_4d_causal_fp16": 2e-3, "test_attention_4d_causal_fp16_expanded": 2e-3}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    if cases[0].model is None:
        pytest.skip("this release of onnx stores its node tests as files; upgrade it")
    return cases


def arrays(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def is_core(case):
    graph = case.model.graph
    plain = all(value.type.tensor_type.elem_type in _DTYPES for value in [*graph.input, *graph.output])
    return plain and all(not node.domain and node.op_type in CORE.split() for node in all_nodes(graph))


def mismatch(case, actual, expected):
    try:
        for have, want in zip(actual, map(np.asarray, arrays(expected)), strict=True):
            assert (have.dtype, have.shape) == (want.dtype, want.shape), f"{have.dtype}{have.shape}"
            if want.dtype == "bfloat16":  # ONNX's own runner allows it two steps.
                have, want = have.astype("float32"), want.astype("float32")
                np.testing.assert_allclose(have, want, max(case.rtol, 2**-6), case.atol)
            elif want.dtype.kind == "f":
                np.testing.assert_allclose(have, want, LOOSER_RTOL.get(case.name, case.rtol), case.atol)
            else:
                np.testing.assert_array_equal(have, want)
    except AssertionError as error:
        return {case.name: str(error)}
    return {}


@functools.cache
def interpreted():
    """The cases that run, each with its prepared model; the reason for each refusal; the wrong answers."""
    accepted, refused, wrong = [], {}, {}
    for case in all_cases():
        try:
            prepared = onnx_backend.prepare(case.model, interpret=True)
            for inputs, expected in case.data_sets:
                wrong |= mismatch(case, prepared.run(arrays(inputs)), expected)
            accepted.append((case, prepared))
        except UnsupportedError as error:
            refused[case.name] = str(error)
    return accepted, refused, wrong


def compile_together(batch):
    """Merge cases into one function, since a compile has a fixed cost; return their wrong answers."""
    params, arguments, results = [], [], []
    for number, (case, prepared) in enumerate(batch):
        module, inputs = prepared._specialise(arrays(case.data_sets[0][0]))
        main = module["main"]
        renamed = {p: relay.Var(f"{number}/{p.name_hint}", p.checked_type) for p in main.params}
        params += renamed.values()
        arguments += inputs
        results.append(replace(main.body, renamed))
    with relay.build_config(opt_level=3):
        outputs = iter(relay.build(relay.Function(params, relay.Tuple(results))).run(*arguments))
    wrong = {}
    for case, _ in batch:
        expected = case.data_sets[0][1]
        wrong |= mismatch(case, [next(outputs) for _ in expected], expected)
    return wrong


def test_each_case_is_right_or_refused_with_a_reason():
    accepted, refused, wrong = interpreted()
    core = [case.name for case in all_cases() if is_core(case)]
    core_refused = {name: refused[name] for name in core if name in refused}
    print(f"\nonnx {onnx.__version__}: {len(all_cases())} cases, {len(accepted)} run, {len(refused)} refused")
    print(f"core operators and plain types: {len(core)} cases, {len(core_refused)} refused")
    print(*(f"  {name}: {reason}" for name, reason in core_refused.items()), sep="\n")
    assert wrong == {}
    assert len(accepted) >= 0.65 * len(all_cases())
    assert len(core) > 500 and len(core_refused) <= 0.05 * len(core)


def test_compiled_cases_are_right():
    accepted, wrong = interpreted()[0], {}
    if not os.environ.get("TVMLITE_ALL_ONNX_CASES"):
        # One case of each operator, the last of which tends to be its oddest.
        single = [pair for pair in accepted if len(pair[0].model.graph.node) == 1]
        by_operator = {pair[0].model.graph.node[0].op_type: pair for pair in single}
        # Those that are imported as their function are made of the others.
        accepted = [pair for name, pair in by_operator.items() if name not in BY_BODY - {"Attention"}]
        assert len(accepted) > 100
    for start in range(0, len(accepted), BATCH):
        wrong |= compile_together(accepted[start : start + BATCH])
    print(f"\ncompiled: {len(accepted)} cases, {len(wrong)} wrong")
    assert wrong == {}
