# %% [markdown]
# # 11. Sharding: when may a program run on pieces?
#
# If a table does not fit in memory, we would like to cut it up, run the program on each piece and join the
# results. The pieces could even go to different computers. This is called *sharding*, and each piece is a
# *shard*. It is right for some programs and silently wrong for others. In this tutorial you see why, and have
# the compiler tell the two apart.
#
# ## When it goes wrong
#
# To *centre* a table is to subtract a mean from it. Here are two programs that do so: one subtracts the mean
# of each row, and the other that of each column. We run each on the first three rows and on the other five,
# and compare the joined results with a run on all eight.

# %%
import dask.array as da
import numpy as np

from tvmlite import IRModule, distributed, relay

x = relay.var("x", shape=("rows", 64))
by_row = IRModule.from_expr(relay.erf(x - relay.mean(x, axis=1, keepdims=True)))
by_column = IRModule.from_expr(relay.erf(x - relay.mean(x, axis=0, keepdims=True)))

data = np.random.default_rng(0).normal(size=(8, 64)).astype("float32")
for name, mod in [("by row", by_row), ("by column", by_column)]:
    run = relay.create_executor("debug", mod).evaluate()
    joined = np.concatenate([run(data[:3]).numpy(), run(data[3:]).numpy()])
    print(f"{name}: the pieces differ from the whole by {np.abs(joined - run(data).numpy()).max():.2f}")

# %% [markdown]
# A row's mean needs only that row. But a column's mean needs every row, and a piece has only some of them. No
# error told us so: we just got other numbers.
#
# ## How the compiler can tell
#
# Each op is defined by a formula for one element of its result. Suppose that we cut along the rows, and
# compare two sums:
#
# | Op | Formula | Rows of `x` that it reads |
# |---|---|---|
# | The sum of each row | `out[i] = sum(x[i, k] for k)` | Only row `i` |
# | The sum of each column | `out[j] = sum(x[k, j] for k)` | All of them |
#
# In the first, the row index `i` does nothing but select row `i` of the input. The formula cannot tell where
# a piece starts or ends, so it gets the right answer on any piece. The pass `PropagateSharding` checks that
# for each op in turn, starting from the inputs. `{"x": 0}` tells it that `x` is cut along axis 0, and
# `placements` then says along which axis each value is cut.

# %%
split_rows = distributed.PropagateSharding({"x": 0})
shard = split_rows(by_row)
axes = distributed.placements(shard)
print(shard.astext(annotate=lambda value: f"  /* split along axis {axes[value]} */" if value in axes else ""))

try:
    split_rows(by_column)
except distributed.ShardingError as error:
    print(error)

# %% [markdown]
# ## Run it on a large table
#
# Dask is a library for arrays that are made of pieces, which it calls *chunks*. Its arrays are *lazy*: an
# operation only notes what is to be done, and nothing happens until you call `compute()`. Dask then makes
# each chunk when it is needed, and drops it afterwards.
#
# `distributed.build` runs the check above and then compiles. What it returns takes Dask arrays and gives Dask
# arrays. The table below is 256 MB, but only a few 5 MB chunks of it exist at once. The last line checks some
# rows on both sides of a cut against an ordinary run.

# %%
sharded = distributed.build(by_row, split={"x": 0})
table = da.random.default_rng(0).random((1_000_000, 64), dtype="float32", chunks=(20_000, 64))
(result,) = sharded.run(table)
print(result)
print("standard deviation:", result.std().compute())

np.testing.assert_array_equal(result[:20_005].compute(), sharded.module.run(table[:20_005].compute())[0])

# %% [markdown]
# That ran on threads of this computer. With a `dask.distributed.Client` open, the same lines run on its
# cluster of computers. [Sharding](../docs/sharding.md) says how, and lists what can be split.
#
# ## Exercise
#
# Centre the large table by column after all. Let Dask compute `table.mean(axis=0)`, and pass that to the
# program as a second input, which is not split. What does `placements` say about it? Then try to split the
# original `by_column` along axis 1.
