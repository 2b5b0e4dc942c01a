# %% [markdown]
# # 5. Fusion, down to the generated Cython
#
# A CPU can do arithmetic much faster than it can move data to and from memory. When NumPy computes
# `x * tanh(x) + 1`, it runs three loops, one for each op. The first two write whole arrays, only for the next
# loop to read them back. One loop could do it all:
#
# ```python
# for i in range(n):
#     out[i] = x[i] * tanh(x[i]) + 1
# ```
#
# Now each element is read once and written once. The values in between stay in *registers*, the few storage
# places inside the CPU itself. Joining ops into one loop like this is called *fusion*. In this tutorial you
# follow it from the graph to the generated code.
#
# ## Groups
#
# Fusion starts with the pass `FuseOps`, which only decides which ops belong together. It wraps each group of
# ops in a small function, marked `Primitive=1`.

# %%
import numpy as np

import tvmlite as tvm
from tvmlite import relay

x = relay.var("x", shape=("n",))
mod = tvm.IRModule.from_expr(x * relay.tanh(x) + 1.0)
fast = relay.build_config(opt_level=3, required_pass=["FastMath"])
with fast:
    print(relay.optimize(mod)[0])

# %% [markdown]
# All three ops are in one group, and `main` does nothing but call it.
#
# ## The code
#
# Each group becomes one kernel. Every op is defined by a formula for one element of its result: for `add`, it
# is `out[i] = a[i] + b[i]`. The compiler substitutes the group's formulas into each other, and puts a loop
# around the result. Going from ops to loops like this is called *lowering*. Here is all of the code that was
# compiled.

# %%
with fast:
    fused = relay.build(mod)
print(fused.get_source())

# %% [markdown]
# That is Cython: Python with C's types, in which `cdef` declares a C variable or function. Read it from the
# bottom up.
#
# - The `def` is what Python calls. Its arguments, such as `float[::1]`, are *memoryviews*, which give direct
#   access to an array's memory. It decides how many threads the work is worth, and shares the work among
#   them. It times them too, so as to do without them on a busy machine.
# - The function that ends in `_loops` does one share of the work, 64 elements at a time. Find the line that
#   assigns to `out`: it is our whole formula. It is there twice, since the last piece may have fewer than 64.
# - `fast_tanh_f32` is the ratio of polynomials from tutorial 3. The C compiler copies its body into the loop.
#   With no call left in it, the loop can be *vectorised*, so that each instruction works on several elements.
#
# ## What it is worth
#
# To see the gain, we build the program again with only one op allowed in each group. The results are the same
# to the last bit, and only the time differs.

# %%
with relay.build_config(opt_level=3, required_pass=["FastMath"], config={"relay.FuseOps.max_depth": 1}):
    unfused = relay.build(mod)

values = np.linspace(-3, 3, 1 << 22, dtype="float32")
np.testing.assert_array_equal(fused.run(values)[0], unfused.run(values)[0])
for lib in (unfused, fused):
    executor = lib["default"]()
    executor.set_input("x", values)
    print(f"{len(lib.lib.function_names())} kernel(s): {executor.benchmark().min * 1e3:.1f} ms")

# %% [markdown]
# ## What fuses with what
#
# Not every pair of ops can share a loop. `tanh` needs one element of its input to give one of its output, but
# a mean must see many elements before it can give any. So each op has a *pattern*, also called its fusion
# kind, which says how its result depends on its arguments.
#
# | Pattern | An element of the result comes from | Example |
# |---|---|---|
# | `ELEMWISE` | The element at the same position | `tanh` |
# | `BROADCAST` | The same, after smaller arguments are repeated as in NumPy | `add` |
# | `INJECTIVE` | One element, at some other position | `transpose` |
# | `COMM_REDUCE` | Many elements, combined into one. This is a *reduction* | `mean` |
# | `ROW` | Its own element, and a reduction of its row | `nn.softmax` |
# | `OUT_ELEMWISE_FUSABLE` | A heavy loop, after which elementwise ops can follow | `nn.dense` |
# | `OPAQUE` | Anything. Such an op stays alone | `cumsum` |

# %%
for name in ("tanh", "add", "transpose", "mean", "nn.softmax", "nn.dense"):
    print(f"{name:12} {tvm.ir.Op.get(name).pattern.name}")

# %% [markdown]
# The first three kinds fuse freely with each other. A matrix product takes in the elementwise ops after it,
# and applies them to each part of its result as soon as that is ready. A reduction along the last axis fuses
# with ops that work on the same rows. A row has to be read more than once, but that is cheap: it fits in the
# *cache*, the small, fast memory where the CPU keeps what it has just used.
#
# Below is a matrix product followed by a *layer norm*, which shifts and scales each row to a mean of 0 and a
# variance of 1. We spell the layer norm out in seven ops. They become one kernel, though the compiler has no
# idea that they are a layer norm. Each kernel is named after the ops in it.

# %%
tokens, weight = relay.var("tokens", shape=("n", 64)), relay.var("weight", shape=(64, 64))
hidden = relay.nn.relu(relay.nn.dense(tokens, weight)) + tokens
centred = hidden - relay.mean(hidden, axis=-1, keepdims=True)
normalized = centred * relay.rsqrt(relay.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
with fast:
    print(*relay.build(normalized).lib.function_names(), sep="\n")

# %% [markdown]
# ## Exercise
#
# Take the means along `axis=0` instead. How many kernels do you expect? Check with
# `print(relay.explain(normalized))`, which also shows each kernel's loops and whether they were vectorised.
# Then build the first program without FastMath and with `config={"tvmlite.math": "libm"}`, and find out why
# its loop is not.
