# %% [markdown]
# # 5. Fusion, down to the generated Cython
#
# Run op by op, `x * tanh(x) + 1` makes three passes over memory and two temporary arrays. Fusion makes it
# one loop, with the values in between held in registers. It starts with a pass that only draws boundaries.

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
# Each function marked `Primitive=1` is a group, and becomes one kernel. Every op has a formula for one
# element of its result, and lowering substitutes those formulas into each other. This is all of the code
# that was compiled:

# %%
with fast:
    fused = relay.build(mod)
print(fused.get_source())

# %% [markdown]
# The `def` takes typed memoryviews, and decides how many threads the work is worth. It times them too, so as
# to do without them on a busy machine. The `cdef` function is one thread's share of the loop. `fast_tanh_f32`
# is an inline polynomial, so the C compiler vectorises the loop whole.
#
# To see what that is worth, allow only one op in a group.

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
# An op's pattern says how its result depends on its arguments.

# %%
for name in ("tanh", "add", "transpose", "mean", "nn.softmax", "nn.dense"):
    print(f"{name:12} {tvm.ir.Op.get(name).pattern.name}")

# %% [markdown]
# A matrix product takes the elementwise ops after it. A reduction along the last axis fuses with ops that
# work on the same rows, since a row fits in the cache. So a layer norm that is spelt out op by op becomes
# one kernel, though the compiler has no idea that it is a layer norm.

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
# `print(relay.explain(normalized))`, which also shows each kernel's loops and whether they vectorised.
# Then build the first program without FastMath, and find out why its loop does not.
