"""The text of docs/ops.md, down to its table of ops."""

from tvmlite.arith._dtypes import DTYPES, in_words

PAGE_HEAD = f"""\
# Ops

An *op*, short for operator, is one step of a program on whole tensors, such as `add` or `nn.dense`. A graph
is made of calls to ops. A call has *inputs*, which are tensors whose values come when the program runs. It
may also have *attributes*, such as an axis, which are fixed when you write it.

```python
import numpy as np
from tvmlite import IRModule, relay, te

x = relay.var("x", shape=(2, 3))
total = relay.sum(x, axis=1)  # x is the input, and axis an attribute.
assert total.attrs.axis == 1 and total.checked_type.shape == (2,)
```

Each op is defined by a formula for one element of its result. From that formula the compiler works out the
result's type, interprets the op, and writes its loops. [The registry](#the-registry), at the end of this
page, lists the built-in ops. You can add your own in the same way as they were made, as
[tutorial 7](../tutorials/07_add_an_op.py) does.

## Adding an op

Write the formula with `te`, short for tensor expressions. `te.compute(shape, f)` is the tensor whose element
at each position is `f` of that position. `relay.op.define` makes an op of it, and returns the function that
builds a call.

```python
@relay.op.define("my.scaled_square", pattern="elemwise")
def scaled_square(data, scale=1.0):
    "scale * x * x."
    return te.compute(data.shape, lambda *i: data[i] * data[i] * scale)


def interpret(graph, *arrays):
    return relay.create_executor("debug", IRModule.from_expr(graph)).evaluate()(*arrays).numpy().tolist()


a, b = relay.var("a", shape=(2,)), relay.var("b", shape=(2,))
assert interpret(scaled_square(a, scale=0.5), np.float32([2, 4])) == [2, 8]
```

The function never sees numbers. It runs while the program is compiled, and `data` is a placeholder with only
a shape and a dtype. So choose between elements with `te.if_then_else`, not with Python's `if`.

The op is now typed, interpreted, fused, compiled, printed and parsed like any other. The default rules
schedule its loops, unless you give `define` a [`schedule`](loops.md#a-schedule-for-your-own-op). Its
[gradient](gradients.md#where-an-ops-gradient-comes-from) comes from the formula too.

Begin an op's name with a prefix of your own. Defining that name again
[replaces your op](notebooks.md#running-a-cell-again). Relay's core ops keep their names: defining `add` is an
error. The others give way, but are not replaced: once you define a `gelu`, the built-in one prints as
`tvmlite.gelu`.

### Several inputs

`define` cannot tell from a parameter's name whether it is a tensor. `num_inputs` says how many of the first
parameters are inputs, and the rest are attributes. It is 1 unless you give it.

```python
@relay.op.define("my.blend", pattern="elemwise", num_inputs=2)
def blend(first, second, share=0.5):
    "A share of the way from first to second."
    return te.compute(first.shape, lambda *i: first[i] + (second[i] - first[i]) * share)


assert interpret(blend(a, b, share=0.25), np.float32([0, 4]), np.float32([8, 0])) == [2, 3]
```

An input that is annotated as a `Sequence` takes a tuple of tensors, as `concatenate` does. For several
results, return a list and give `num_outputs`.

### Fusion kinds

Ops that share one loop need not write their results to memory for each other. That is *fusion*, which
[tutorial 5](../tutorials/05_fusion.py) shows. Whether it pays depends on how an op reads its inputs, and
`pattern` says that. (This *kind* has nothing to do with [dataflow patterns](patterns.md).) Choose the first
row that describes your op.

| Kind | An element of the result comes from | Example |
|---|---|---|
| `elemwise` | The element at the same position | `tanh` |
| `broadcast` | The same, after smaller inputs are repeated | `add` |
| `injective` | One element, at some other position | `transpose` |
| `comm_reduce` | Many elements, combined into one: a *reduction* | `sum` |
| `row` | Its own element, and a reduction of its row | `nn.softmax` |
| `out_elemwise_fusable` | A heavy loop, as in a matrix product | `nn.dense` |
| `opaque`, the default | Anything | `cumsum` |

The first three kinds fuse freely with each other. A reduction takes in such ops before it. If it runs along
the last axis, it also fuses with the ops after it that work on the same rows, and so does a `row` op. A heavy
op takes in the elementwise ops after it and the injective ones before it. An opaque op stays alone.

Give the kind by its name, or as `relay.op.OpPattern.ELEMWISE`. FuseOps learns a reduction's axis from an
attribute named `axis`. With a wrong kind it may group badly, but the fused loops are still right, since they
come from the formula alone.

### An op made of other ops

Some ops are easiest to state in terms of others. To *legalise* a call is to replace it by ops that the rest
of the compiler can handle. `register_legalize` gives an op a rule for that, and the Legalize pass applies it
at the start of a build. Such an op needs no formula, but it does need a rule for its type. Here `"Identity"`
says that the result has the type of the input.

```python
relay.op.register("my.swish")
swish = relay.op.get("my.swish")
swish.add_type_rel("Identity")


@relay.op.register_legalize("my.swish")
def expand_swish(attrs, inputs, types):
    return inputs[0] * relay.sigmoid(inputs[0])


legal = relay.transform.Legalize()(IRModule.from_expr(relay.Call(swish, [a])))
assert relay.analysis.list_op_freqs(legal) == {{"sigmoid": 1, "multiply": 1}}
```

The rule gets the call's attributes, its inputs, and the types of the inputs followed by that of the result.
It returns the replacement, or None to leave the call. Any op can have one, built-in ops too. Legalize has
level 1, so neither a build at `opt_level=0` nor the interpreter applies it.

This is Relay's way to add an op: `register` it, then give it its rules one by one, with `register_compute`,
`register_pattern` and the like. Each takes a `level`, which is 10 by default. A rule replaces one of the same
or a lower level, and those from `define` have level 0.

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
| A second record for a dtype | It replaces the first, unless its `level` is lower |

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

Tensors hold {in_words([f"`{dtype}`" for dtype in DTYPES])}.

Nothing is promoted: the operands of an op have one dtype, and `astype` converts. A Python number takes the
dtype of the tensor beside it. Elementwise ops broadcast as NumPy does, but a symbolic size is never taken to
be 1.

Each op is listed with its inputs, and then its attributes. Its [kind](#fusion-kinds) decides what it can fuse
with. `tvmlite ops --markdown > docs/ops.md` generates this page.
"""
