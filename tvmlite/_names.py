"""Names that are resolved on first use: slow modules, TVM's other paths to what we have, and what we lack.

Two hooks read the tables below: a module `__getattr__` for attributes, and a finder for import statements.
Every name in the tables is relative to `tvmlite`. Importing an absent name gives a placeholder, since scripts
import far more than they use on a CPU. Using it is the error.
"""

import importlib
import importlib.util
import re
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tvmlite._messages import nearest
from tvmlite.errors import UnsupportedError

_LAZY_MODULES = """approx compat distributed meta_schedule onnx_backend parser relax script testing tune
    relay.dataflow_pattern relay.frontend relay.testing"""
_FIRST_IN_TVM = """abs all any const erf exp floor if_then_else log max min power sigmoid size_var sqrt sum
    tanh"""
_PASS_MANAGER = "FunctionPass ModulePass Pass PassInfo function_pass module_pass"

# Where each name really is: a module, or "module:attribute".
_PLACES = {name: name for name in _LAZY_MODULES.split()} | {
    "relay.compare_fast_math": "driver._compare:compare_fast_math",
    "relay.compare_weights": "driver._compare_weights:compare_weights",
    "relay.explain": "explain._report:explain",
    "relay.fromtext": "frontend._relay_text:fromtext",
    "relay.parse": "frontend._relay_text:parse",
    "relay.parse_expr": "frontend._relay_text:parse_expr",
    # Pickles name the module that a class was in.
    "approx._record": "mathlib._record",
    "ir._dims": "arith._dims",
    "ir._facts": "arith._facts",
    # TVM's paths.
    "_ffi": "errors",
    "compile": "relax._vm:compile",
    "error": "errors",
    "errors.DiagnosticError": "errors:TypeCheckError",
    "errors.InternalError": "errors:TVMError",
    "errors.OpNotImplemented": "errors:UnsupportedError",
    "errors.base": "errors",
    "instrument": "ir.instrument",
    "ir.BaseFunc": "relay:Function",
    "ir.DictAttrs": "ir:Attrs",
    "ir.RelayExpr": "ir:Expr",
    "ir.attrs": "ir",
    "ir.base": "ir",
    "ir.expr": "ir",
    "ir.module": "ir",
    "ir.op": "ir",
    "ir.tensor_type": "ir",
    "ir.type": "ir",
    "meta_schedule.Database": "meta_schedule.database:JSONDatabase",
    "module": "runtime",
    "nd": "runtime.ndarray",
    "ndarray": "runtime.ndarray",
    "register_global_func": "runtime._registry:register_func",
    "relax.expr": "relax",
    "relay.Op": "ir:Op",
    "relay.analysis.alpha_equal": "ir:structural_equal",
    "relay.analysis.graph_equal": "ir:structural_equal",
    "relay.analysis.analysis": "relay.analysis",
    "relay.annotation": "relay.op.annotation",
    "relay.build_module.create_executor": "relay:create_executor",
    "relay.function": "relay.expr",
    "relay.load_param_dict": "runtime:load_param_dict",
    "relay.module": "relay",
    "relay.image": "relay.op.image",
    "relay.nn": "relay.op.nn",
    "relay.op.nn.nn": "relay.op.nn",
    "relay.op.reduce": "relay.op",
    "relay.op.tensor": "relay.op",
    "relay.op.transform": "relay.op",
    "relay.param_dict": "runtime",
    "relay.parser": "parser",
    "relay.save_param_dict": "runtime:save_param_dict",
    "relay.testing.ctx_list": "testing:enabled_targets",
    "relay.testing.enabled_targets": "testing:enabled_targets",
    "relay.testing.init": "relay.testing",
    "relay.testing.temp_op_attr": "relay.testing",
    "relay.transform.build_config": "relay:build_config",
    "relay.transform.transform": "relay.transform",
    "relay.trunc_divide": "relay:divide",
    "relay.trunc_mod": "relay:mod",
    "relay.ty": "relay",
    "runtime.Tensor": "runtime:NDArray",
    "runtime.convert": "ir._attrs:convert",
    "runtime.load": "runtime:load_module",
    "runtime.module": "runtime",
    "runtime.tensor": "runtime.ndarray:array",
    "s_tir": "tir",
    "script.parser": "script",
    "script.s_tir": "script.tir",
    "script.tirx": "script.tir",
    "te.schedule": "te",
    "te.tensor": "te",
    "testing.utils": "testing",
    "tir.SBlock": "tir:Block",
    "tir.meta_schedule": "meta_schedule",
    "tirx": "tir",
    "topi.broadcast": "topi",
    "topi.math": "topi",
    "topi.nn.add": "topi:add",
    "topi.nn.util": "topi.nn",
    "topi.nn.utils": "topi.nn",
    "topi.reduction": "topi",
    "topi.tensor": "topi",
    "topi.transform": "topi",
    "transform": "ir.transform",
}
_PLACES |= {f"relay.{name}": f"ir.transform:{name}" for name in _PASS_MANAGER.split()}
# Until 2020, tensor expressions were written straight from `tvm`.
_PLACES |= {name: f"te:{name}" for name in _FIRST_IN_TVM.split()}
# Modules that programs know by another path than their real one.
_USUAL_PATHS = ("instrument", "nd", "relay.annotation", "relay.image", "relay.nn", "transform")
_IMPORTED_ALONE = re.compile(r"^tvm\.(?=(relay|relax|te|tir|topi)\b)")
_LOOP_PACKAGES = ("te", "tir", "topi")  # Their functions work on one another's values.
# Relay's words for what NumPy and torch call otherwise.
_IN_RELAY = {
    "cat": "concatenate", "concat": "concatenate", "constant": "const", "div": "divide", "dot": "matmul",
    "flatten": "batch_flatten", "linear": "dense", "mul": "multiply", "permute": "transpose", "pow": "power",
    "sub": "subtract", "unsqueeze": "expand_dims", "variable": "var", "view": "reshape",
}  # fmt: skip

# What to do instead, and the names that it answers.
_INSTEAD = {
    "Kernels are scheduled automatically, and `tvmlite tune` tunes them.": """autotvm auto_scheduler dlight
        relay.op.strategy topi.arm_cpu topi.x86""",
    "tune_tir has one way to search, build and measure; tvmlite.tune.tune_model tunes a graph.": """
        meta_schedule.builder meta_schedule.cost_model meta_schedule.relax_integration
        meta_schedule.relay_integration meta_schedule.runner meta_schedule.schedule_rule
        meta_schedule.search_strategy meta_schedule.task_scheduler meta_schedule.TuneContext""",
    "Only the CPU is a device: use tvm.cpu() and the target 'llvm'.": """cuda gpu opencl cl metal rocm
        vulkan webgpu hexagon micro target.cuda target.rocm target.arm_cpu target.mali topi.cuda
        contrib.cublas contrib.cudnn contrib.cutlass contrib.hexagon contrib.miopen contrib.nvcc
        contrib.rocblas contrib.rocm contrib.thrust relay.op.annotation.on_device""",
    "Write loops in TVMScript (docs/loops.md), or with te.compute and a schedule.": """ir_builder
        te.decl_tensor_intrin te.extern te.hybrid te.scan te.thread_axis""",
    "tvm.build compiles loop functions, and docs/loops.md lists the passes that lower them.": """tir.build
        tir.transform.FlattenBuffer tir.transform.Simplify tir.transform.StorageRewrite
        tir.transform.UnrollLoop tir.transform.VectorizeLoop""",
    "relay.transform.QuantizeWeights quantises weights, and relay.qnn has the ops.": "relay.quantize",
    "relay.create_executor('vm', mod) runs programs with control flow.": """relay.loops relay.vm runtime.vm
        runtime.profiler_vm""",
    "Export the model to ONNX and use relay.frontend.from_onnx.": """relay.frontend.from_caffe
        relay.frontend.from_caffe2 relay.frontend.from_coreml relay.frontend.from_darknet
        relay.frontend.from_keras relay.frontend.from_mxnet relay.frontend.from_oneflow
        relay.frontend.from_paddle relay.frontend.from_tensorflow
        relay.frontend.from_tflite relay.testing.darknet relay.testing.tf relay.testing.yolo_detection
        relay.testing.dcgan relay.testing.densenet relay.testing.dqn relay.testing.inception_v3
        relay.testing.lstm relay.testing.mobilenet relay.testing.resnet_3d relay.testing.squeezenet
        relay.testing.synthetic relay.testing.vgg""",
    "`tvmlite ops` lists the ops, and relay.op.define adds one.": """relay.vision relay.random
        relay.reverse_reshape relay.op.vision relay.op.random relay.argsort relay.nonzero relay.sort
        relay.unique relay.op.nn.deformable_conv2d relay.op.nn.instance_norm relay.op.nn.lrn
        topi.image topi.vision""",
    "`tvmlite passes` lists the passes.": """relay.transform.AnnotateTarget relay.transform.CanonicalizeCast
        relay.transform.CombineParallelBatchMatmul relay.transform.CombineParallelConv2D
        relay.transform.DynamicToStatic relay.transform.LambdaLift relay.transform.MergeCompilerRegions
        relay.transform.MergeComposite relay.transform.PartialEvaluate relay.transform.PartitionGraph
        relay.transform.ToBasicBlockNormalForm relay.transform.ToMixedPrecision""",
    "relay.explain shows the graph, each pass and each kernel.": """contrib.debugger contrib.relay_viz
        contrib.tedd runtime.profiling""",
    "nd.from_dlpack and NDArray.to_dlpack share arrays with other libraries.": "contrib.dlpack",
    "Use Python's lists, dicts and strings.": "ir.container DataType runtime.DataType",
    "str(program) and astext print a program.": "relay.pretty_print",
    "Write the bytes of save_param_dict to a file, and read them with load_param_dict.": """
        runtime.load_param_dict_from_file runtime.save_param_dict_to_file""",
    "An expression's checked_type infers its type.": "relay.transform.InferTypeLocal",
    "Fetch the file with urllib.request.urlretrieve.": "contrib.download",
    "The graph IR has no algebraic data types, references or type variables.": """relay.adt relay.prelude
        relay.Prelude relay.RefCreate relay.RefRead relay.RefWrite relay.RefType relay.Match relay.TypeVar
        relay.GlobalTypeVar relay.IncompleteType relay.expr.RefCreate relay.expr.RefRead
        relay.expr.RefWrite runtime.container""",
    "relay.build has one executor and one runtime, and takes no options for them.": "relay.backend",
    "Save a program with astext, and read it with relay.parse.": "ir.load_json ir.save_json",
    "export_library needs no toolchain or library of yours.": """contrib.cc contrib.clang contrib.emcc
        contrib.ndk contrib.tar contrib.xcode""",
    "": """contrib.cblas contrib.dnnl contrib.mkl contrib.nnpack
        contrib.pickle_memoize contrib.pipeline_executor contrib.popen_pool contrib.random contrib.sparse
        relay.analysis.Feature relay.analysis.detect_feature relay.frontend.common relay.op.contrib
        relay.op.register_alter_op_layout relay.op.annotation.compiler_begin
        relay.op.annotation.compiler_end target.codegen testing.aot topi.tag""",
}
_ABSENT = {name: advice for advice, names in _INSTEAD.items() for name in names.split()}


class UnsupportedAttribute(UnsupportedError, AttributeError):
    """Also an AttributeError, so that `hasattr` says no, and `from x import name` goes on to the finder."""


def _absent_part(name: str) -> str | None:
    """The entry of `_ABSENT` that `name` is, or lies below."""
    name = name.replace("relay.nn.", "relay.op.nn.", 1)
    return next((each for each in _ABSENT if f"{name}.".startswith(f"{each}.")), None)


def is_absent(name: str) -> bool:
    return _absent_part(name) is not None


def _refuse_if_absent(name: str) -> None:
    if part := _absent_part(name):
        advice = f"{_ABSENT[part]} See docs/coming-from-tvm.md.".lstrip()
        raise UnsupportedAttribute(f"tvm.{part} is not supported by tvmlite. {advice}")


class _Placeholder(ModuleType):
    """What importing an absent module, class or function gives. More can be imported from it."""

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        _refuse_if_absent(self.__name__.removeprefix("tvmlite."))

    __getattr__ = __call__ = __getitem__ = __instancecheck__ = __mro_entries__ = _refuse


def _namespaces() -> dict[str, list[str]]:
    """The public modules that are loaded, each by its usual path, with their names."""
    found = {
        name.replace("tvmlite", "tvm", 1): vars(module)["__all__"]
        for name, module in list(sys.modules.items())
        if _is_public(name) and "__all__" in vars(module)
    }
    usual = {f"tvm.{_PLACES[name]}": f"tvm.{name}" for name in _USUAL_PATHS}
    return {_IMPORTED_ALONE.sub("", usual.get(path, path)): names for path, names in found.items()}


def _is_public(name: str) -> bool:
    """Whether this entry of `sys.modules` is one of our public modules, under its real name."""
    is_ours = name.partition(".")[0] == "tvmlite" and "._" not in name
    return is_ours and type(sys.modules[name]) is ModuleType and sys.modules[name].__name__ == name


def _suggestion(module: ModuleType, attribute: str) -> str:
    """The same name in another module, the nearest first; or else a similar name in this package."""
    package = [*module.__name__.split("."), "tvm"][1]
    if package == "relay":
        attribute = _IN_RELAY.get(attribute.lower(), attribute)
    paths = [f"{path}.{name}" for path, names in _namespaces().items() for name in names]
    kin = (package, *_LOOP_PACKAGES) if package in _LOOP_PACKAGES else (package, "relay")
    ranks = {name: kin.index(name) for name in kin}
    paths.sort(key=lambda path: (ranks.get(path.partition(".")[0], len(kin)), path.count("."), path))
    if same := next((path for path in paths if path.endswith(f".{attribute}")), None):
        return f" Did you mean {same}?"
    near = {path.rpartition(".")[2]: path for path in reversed(paths) if path.startswith(f"{package}.")}
    near |= {name: repr(name) for name in module.__all__}
    return f" Did you mean {near[found]}?" if (found := nearest(attribute, near)) else ""


def attach(package_name: str) -> None:
    """Let a module, and the public ones loaded below it, answer for their names in the tables."""
    parents = {f"tvmlite.{name}".rpartition(".")[0] for name in (*_PLACES, *_ABSENT)}
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package_name}.") and _is_public(name):
            if "__getattr__" not in vars(module):
                _add_hooks(module)
            if name in parents:  # Python asks the finder only for names below a package.
                vars(module).setdefault("__path__", [])


def _add_hooks(module: ModuleType) -> None:
    module_name = module.__name__

    def __getattr__(attribute: str) -> Any:
        name = f"{module_name}.{attribute}".removeprefix("tvmlite.")
        if name not in _PLACES:
            _refuse_if_absent(name)
            hint = "" if attribute.startswith("_") else _suggestion(module, attribute)
            # With a name and no object, the error gets no second guess from Python's traceback.
            raise AttributeError(
                f"module {module_name!r} has no attribute {attribute!r}.{hint}", name=attribute
            )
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


class _PlaceholderLoader:
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Placeholder(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Finder:
    """Sends an import below one of our packages, under whatever name, to the one real module."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent, _, leaf = fullname.rpartition(".")
        real_name = f"{getattr(sys.modules.get(parent), '__name__', parent)}.{leaf}"
        if not real_name.startswith("tvmlite."):
            return None
        name = real_name.removeprefix("tvmlite.")
        if is_absent(name):
            loader: Any = _PlaceholderLoader() if real_name == fullname else _AliasLoader(real_name)
            return ModuleSpec(fullname, loader, is_package=True)
        real_name = f"tvmlite.{_PLACES.get(name, name)}"
        if real_name == fullname or ":" in real_name or importlib.util.find_spec(real_name) is None:
            return None
        return ModuleSpec(fullname, _AliasLoader(real_name))  # type: ignore[arg-type]


def install() -> None:
    """Add the finder, and `attach` each module that is loaded. A lazy one attaches itself."""
    # It must come first, or Python would load a second copy of a module from its package's folder.
    sys.meta_path.insert(0, _Finder)
    attach("tvmlite")
