"""Names that are resolved on first use: slow modules, TVM's other paths to what we have, and what we lack.

Two hooks read the tables below: a module `__getattr__` for attributes, and a finder for import statements.
Every name in the tables is relative to `tvmlite`.
"""

import importlib
import importlib.util
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.errors import UnsupportedError

_LAZY_MODULES = """approx compat distributed onnx_backend parser relax testing
    relay.dataflow_pattern relay.frontend relay.testing"""
_FIRST_IN_TVM = """abs all any const erf exp floor if_then_else log max min power sigmoid size_var sqrt sum
    tanh"""

# Where each name really is: a module, or "module:attribute".
_PLACES = {name: name for name in _LAZY_MODULES.split()} | {
    "relay.compare_fast_math": "relay._compare:compare_fast_math",
    "relay.explain": "relay._explain:explain",
    "relay.fromtext": "relay._parser:fromtext",
    "relay.parse": "relay._parser:parse",
    "relay.parse_expr": "relay._parser:parse_expr",
    # TVM's paths.
    "compile": "relax:build",
    "error": "errors",
    "instrument": "ir.instrument",
    "ir.RelayExpr": "ir:Expr",
    "ir.base": "ir",
    "ir.expr": "ir",
    "ir.module": "ir",
    "ir.op": "ir",
    "ir.tensor_type": "ir",
    "ir.type": "ir",
    "module": "runtime",
    "nd": "runtime.ndarray",
    "ndarray": "runtime.ndarray",
    "relay.analysis.alpha_equal": "ir:structural_equal",
    "relay.build_module.create_executor": "relay:create_executor",
    "relay.function": "relay.expr",
    "relay.load_param_dict": "runtime:load_param_dict",
    "relay.module": "relay",
    "relay.nn": "relay.op.nn",
    "relay.op.reduce": "relay.op",
    "relay.op.tensor": "relay.op",
    "relay.op.transform": "relay.op",
    "relay.save_param_dict": "runtime:save_param_dict",
    "relay.testing.init": "relay.testing",
    "relay.testing.temp_op_attr": "relay.testing",
    "relay.transform.build_config": "relay:build_config",
    "relay.ty": "relay",
    "runtime.load": "runtime:load_module",
    "runtime.module": "runtime",
    "runtime.tensor": "runtime.ndarray:array",
    "te.schedule": "te",
    "te.tensor": "te",
    "transform": "ir.transform",
}
# Until 2020, tensor expressions were written straight from `tvm`.
_PLACES |= {name: f"te:{name}" for name in _FIRST_IN_TVM.split()}

# What to do instead, and the names that it answers.
_INSTEAD = {
    "Kernels are scheduled automatically, with no tuning.": "autotvm auto_scheduler meta_schedule dlight",
    "Only the CPU is a device: use tvm.cpu() and the target 'llvm'.": """cuda gpu opencl cl metal rocm
        vulkan webgpu hexagon micro target.cuda target.rocm target.arm_cpu target.mali topi.cuda
        contrib.cublas contrib.cudnn contrib.nvcc""",
    "Write loops with te.compute and a schedule, and a symbolic size as a name or te.var.": """tir script
        arith ir_builder te.create_prim_func te.extern te.hybrid te.scan te.thread_axis""",
    "Run the model in floating point.": "relay.qnn relay.quantize",
    "relay.create_executor('vm', mod) runs programs with control flow.": "relay.vm runtime.vm",
    "Export the model to ONNX and use relay.frontend.from_onnx.": """relay.frontend.from_caffe
        relay.frontend.from_caffe2 relay.frontend.from_coreml relay.frontend.from_darknet
        relay.frontend.from_keras relay.frontend.from_mxnet relay.frontend.from_oneflow
        relay.frontend.from_paddle relay.frontend.from_pytorch relay.frontend.from_tensorflow
        relay.frontend.from_tflite relay.testing.darknet relay.testing.tf
        relay.testing.dcgan relay.testing.densenet relay.testing.dqn relay.testing.inception_v3
        relay.testing.lstm relay.testing.mobilenet relay.testing.squeezenet relay.testing.vgg""",
    "`tvmlite ops` lists the ops, and relay.op.define adds one.": """relay.vision relay.image relay.random
        relay.op.vision relay.op.image relay.argsort relay.layout_transform relay.topk
        relay.left_shift relay.right_shift relay.op.nn.conv2d_transpose relay.op.nn.lrn
        relay.cumsum relay.gather_nd relay.nonzero relay.one_hot relay.scatter_nd relay.sort relay.unique""",
    "`tvmlite passes` lists the passes.": """relay.transform.AnnotateTarget relay.transform.CanonicalizeCast
        relay.transform.CombineParallelConv2D relay.transform.ConvertLayout relay.transform.DefuseOps
        relay.transform.DynamicToStatic relay.transform.MergeComposite relay.transform.PartialEvaluate
        relay.transform.PartitionGraph relay.transform.RemoveUnusedFunctions
        relay.transform.ToMixedPrecision relay.transform.gradient""",
    "relay.explain shows the graph, each pass and each kernel.": "contrib.debugger contrib.relay_viz",
    "Fetch the file with urllib.request.urlretrieve.": "contrib.download",
    "The graph IR has no algebraic data types or references.": "relay.adt relay.prelude relay.Prelude",
    "": """driver get_global_func register_func contrib.cc contrib.ndk relay.ScopeBuilder
        relay.backend relay.op.contrib relay.op.strategy relay.testing.check_grad
        relay.testing.layers topi.x86""",
}
_ABSENT = {name: advice for advice, names in _INSTEAD.items() for name in names.split()}


# Two classes, since Python lets none be both: `hasattr` needs the first, and `except ImportError` the second.
class UnsupportedAttribute(UnsupportedError, AttributeError):
    pass


class UnsupportedImport(UnsupportedError, ModuleNotFoundError):
    pass


def _refuse_if_absent(name: str, error: type[Exception]) -> None:
    if name in _ABSENT:
        pointer = "See docs/coming-from-tvm.md."
        raise error(f"tvm.{name} is not supported by tvmlite. {f'{_ABSENT[name]} {pointer}'.lstrip()}")


def attach(module_name: str) -> None:
    """Let a module answer for its names in the tables."""
    module = sys.modules[module_name]

    def __getattr__(attribute: str) -> Any:
        name = f"{module_name}.{attribute}".removeprefix("tvmlite.")
        if name not in _PLACES:
            _refuse_if_absent(name, UnsupportedAttribute)
            hint = "" if attribute.startswith("_") else did_you_mean(attribute, module.__all__)
            raise AttributeError(f"module {module_name!r} has no attribute {attribute!r}.{hint}")
        path, _, member = _PLACES[name].partition(":")
        found = importlib.import_module(f"tvmlite.{path}")
        return getattr(found, member) if member else found

    def __dir__() -> list[str]:
        # Not every lazy name: help() loads all that is listed, and some of them need an extra.
        return sorted({*vars(module), *module.__all__})

    vars(module).update(__getattr__=__getattr__, __dir__=__dir__)


@dataclass
class _AliasLoader:
    real_name: str

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # An import returns whatever it finds in sys.modules afterwards.
        sys.modules[placeholder.__name__] = importlib.import_module(self.real_name)


class _Finder:
    """Sends an import below one of our packages, under whatever name, to the one real module."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent, _, leaf = fullname.rpartition(".")
        real_name = f"{getattr(sys.modules.get(parent), '__name__', parent)}.{leaf}"
        if not real_name.startswith("tvmlite."):
            return None
        name = real_name.removeprefix("tvmlite.")
        _refuse_if_absent(name, UnsupportedImport)
        real_name = f"tvmlite.{_PLACES.get(name, name)}"
        if real_name == fullname or ":" in real_name or importlib.util.find_spec(real_name) is None:
            return None
        return ModuleSpec(fullname, _AliasLoader(real_name))  # type: ignore[arg-type]


def install() -> None:
    """Add the finder, and `attach` each loaded module that the tables name. A lazy one attaches itself."""
    # It must come first, or Python would load a second copy of a module from its package's folder.
    sys.meta_path.insert(0, _Finder)
    parents = {f"tvmlite.{name}".rpartition(".")[0] for name in (*_PLACES, *_ABSENT)}
    for parent in parents & sys.modules.keys():
        attach(parent)
