"""`tvmlite ops` and `tvmlite passes`: what is registered."""

import argparse
import inspect
from typing import Any

from tvmlite._messages import format_table
from tvmlite.arith._dtypes import DTYPES, in_words
from tvmlite.ir._op import REQUIRED, Op
from tvmlite.ir.transform import list_passes

_PAGE_HEAD = f"""\
# Ops

`tvmlite ops --markdown > docs/ops.md` generates this page from the registry.

Tensors hold {in_words([f"`{dtype}`" for dtype in DTYPES])}.

Nothing is promoted: the operands of an op have one dtype, and `astype` converts. A Python number takes the
dtype of the tensor beside it. Elementwise ops broadcast as NumPy does, but a symbolic size is never taken to
be 1.

## Adding an op

`relay.op.define` makes an op from a tensor expression, and returns the function that builds a call to it.
Parameters after the inputs are attributes. The op is then typed, interpreted, fused, compiled, printed and
parsed like any below.

```python
import numpy as np
from tvmlite import IRModule, relay, te


@relay.op.define("my.scaled_square", pattern=relay.op.OpPattern.ELEMWISE)
def scaled_square(data, scale=1.0):
    "scale * x * x."
    return te.compute(data.shape, lambda *i: data[i] * data[i] * scale)


mod = IRModule.from_expr(scaled_square(relay.var("x", shape=(2,)), scale=0.5))
result = relay.create_executor("debug", mod).evaluate()(np.float32([2, 4]))
assert result.numpy().tolist() == [2, 8]
```

The default rules schedule its loops, unless you give `define` a
[`schedule`](loops.md#a-schedule-for-your-own-op).

Begin an op's name with a prefix of your own. Relay's core ops keep their names. The others give way: once you
define a `gelu`, the built-in one prints as `tvmlite.gelu`.

## Making your op fast

FastMath replaces `te.exp`, `te.tanh` and the other functions of the [math library](accuracy.md) inside your
compute. The call keeps its op, and gets an attribute `fast_math` that lists what was replaced.

One fit of the whole function is often cheaper still. `register_fast_form` gives FastMath such a fit for an
elementwise op of one input, whether it is yours or built in.

```python
from tvmlite import approx


@relay.op.define("my.bump", pattern="elemwise")
def bump(data):
    "exp(-x * x) * cos(x)."
    return te.compute(data.shape, lambda *i: te.exp(-data[i] * data[i]) * te.cos(data[i]))


mod = IRModule.from_expr(bump(relay.var("x", shape=(2,))))
assert '["cos", "float32", "default"]' in str(relay.transform.FastMath()(mod))

relay.op.register_fast_form("my.bump", approx.fit("exp(-x*x) * cos(x)", (-1, 1), rtol=1e-3))
assert '["my.bump", "float32", "approximation_' in str(relay.transform.FastMath(rtol=1e-3)(mod))
```

| Topic | Rule |
|---|---|
| Calls | Those in the record's dtype, with the op's default attributes |
| Library functions | A form for `tanh` also serves `te.tanh` in your ops and `T.tanh` in loop functions |
| Tolerance | With neither `rtol` nor `atol`, FastMath takes the record as it is; with `table`, never |
| A tighter request | Each bound of the record must be within the one asked for; one left out is 0 |
| A record that is too loose | FastMath warns, and goes on as if there were none |
| Outside the interval | The op's own formula, exactly; or the nearer end, if the record clamps |
| A fit of another function | Refused: it is compared with the op on about 1,000 samples of its interval |
| A second record for a dtype | Give a higher `level`, as for an op's other rules |

## Adding an elementwise function to tvmlite

A built-in elementwise function is one entry in one file of `tvmlite/`:

| It is | File | Entry |
|---|---|---|
| A single operation | `arith/_intrinsics.py` | `_define`, with its NumPy function and Cython spelling |
| A formula over those | `arith/_functions.py` | A function under `@_function()`, with a docstring |
| A [fitted function](accuracy.md) | `mathlib/_definitions.py` | A form under `@define` |

That gives it a name in `tir`, `te`, `topi`, `relay`, `relax.op` and TVMScript, a row below, and a case in
`tests/backend/test_every_op.py`. Then regenerate this page and `tests/core/stored/public_names.txt`.

## The registry

Each op is listed with its inputs, and then its attributes. Its kind decides what it can fuse with.
"""


def add_commands(subparsers: Any) -> None:
    ops = subparsers.add_parser("ops", help="list the ops")
    ops.add_argument("--markdown", action="store_true", help="print the page docs/ops.md")
    ops.set_defaults(handler=_ops)
    subparsers.add_parser("passes", help="list the passes").set_defaults(handler=_passes)


def _signature(op: Op) -> str:
    attrs = [n if v is REQUIRED else f"{n}={v!r}" for n, v in (op.attr_defaults or {}).items()]
    return f"{op.name}({', '.join([*(argument.name for argument in op.arguments), *attrs])})"


def _summary(description: str) -> str:
    return " ".join(description.partition("\n\n")[0].split())


def _ops(arguments: argparse.Namespace) -> None:
    ops = [Op.get(name) for name in Op.list_op_names()]
    if not arguments.markdown:
        rows = [(op.name, op.pattern.name.lower(), _summary(op.description)) for op in ops]
        print(format_table([("OP", "KIND", "DESCRIPTION"), *rows]))
        return
    print(f"{_PAGE_HEAD}\n| Op | Kind | Support level | Description |\n|---|---|---|---|")
    for op in ops:
        description = " ".join(op.description.split()).replace("|", "\\|").replace("*", "\\*")
        print(f"| `{_signature(op)}` | {op.pattern.name.lower()} | {op.support_level} | {description} |")


def _passes(_: argparse.Namespace) -> None:
    rows = [("PASS", "LEVEL", "REQUIRES", "DESCRIPTION")]
    for name, factory in list_passes().items():
        info, description = factory().info, _summary(inspect.getdoc(factory) or "")
        rows.append((name, str(info.opt_level), ",".join(info.required) or "-", description))
    print(format_table(rows))
