# %% [markdown]
# # 9. TVMScript and the tuner
#
# Sometimes no op does what you need, and you want to write the loops yourself. Tutorial 8 printed its loops
# in Python's syntax. That notation is called *TVMScript*, and the compiler can read it as well as print it.
# In this tutorial you write a loop function, let the computer search for a good schedule, and call loops from
# a graph.
#
# ## Write it
#
# The function below finds the squared distance from each row of `X` to each column of `Y`. Python never runs
# it. The decorator `@T.prim_func` reads its source, and makes a loop function of that.
#
# - A `T.Buffer` is an array with a shape and a dtype. A loop function returns nothing, so its caller also
#   passes in `D`, the buffer for the result.
# - `T.grid` is three nested loops, and `T.block` names the work inside them.
# - `T.axis.remap` gives the block an axis for each loop. "SSR" says that the first two are spatial, and so
#   choose an element of `D`, and that the third is summed over.
# - `T.init` holds what happens before the first term of each sum, wherever a schedule may later move that.

# %%
import tempfile

import numpy as np

import tvmlite as tvm
from tvmlite import meta_schedule as ms
from tvmlite import relax, tir
from tvmlite.script import from_source
from tvmlite.script import ir as I
from tvmlite.script import relax as R
from tvmlite.script import tir as T


@T.prim_func
def distances(
    X: T.Buffer((96, 64), "float32"), Y: T.Buffer((64, 128), "float32"), D: T.Buffer((96, 128), "float32")
):
    for i, j, k in T.grid(96, 128, 64):
        with T.block("D"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                D[vi, vj] = 0.0
            D[vi, vj] += (X[vi, vk] - Y[vk, vj]) * (X[vi, vk] - Y[vk, vj])


distances.show()
tvm.ir.assert_structural_equal(from_source(distances.script()), distances)

# %% [markdown]
# What prints can be read back. The last line checks that doing so gives a function with the same structure.
#
# ## Interpret it
#
# Loop functions have an interpreter too, which runs them on NumPy with no C compiler. It is the definition of
# what the loops mean, so it is the first place to try a new function. We check ours against the same sum
# written in NumPy.

# %%
rng = np.random.default_rng(0)
x, y = rng.random((96, 64), "float32"), rng.random((64, 128), "float32")
expected = np.empty((96, 128), "float32")
tir.interpret(distances, x, y, expected)
np.testing.assert_allclose(expected, ((x[:, :, None] - y) ** 2).sum(axis=1), rtol=1e-5)

# %% [markdown]
# Python raises an error for an index that is out of range, but C just reads whatever memory is there. So
# tvmlite either proves that each access is inside its buffer, or adds a check that is made when the code
# runs. An access that is sure to go outside is refused before it is compiled. Here, the last step would read
# `A[8]`.


# %%
@T.prim_func
def differences(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[i + 1] - A[i]


try:
    tvm.build(differences)
except tvm.TVMError as error:
    print(error)

# %% [markdown]
# ## Schedule it
#
# A schedule finds a block by the name that we gave it. The steps below make the register tile of tutorial 8.
# There we worked out the tile's size from the machine. But such reasoning can be wrong, so here we leave the
# size open.
#
# `sample_categorical` draws one of its candidates at random. With four heights and two widths, this function
# describes eight schedules, and makes one of them each time it is called. A set of schedules to choose from
# is called a *search space*.


# %%
def tiled(sch):
    block = sch.get_block("D")
    i, j, k = sch.get_loops(block)
    height = sch.sample_categorical([1, 2, 4, 6], probs=[0.25] * 4)
    width = sch.sample_categorical([16, 64], probs=[0.5] * 2)
    (tile_row, row), (tile_column, column) = sch.split(i, [None, height]), sch.split(j, [None, width])
    sch.reorder(tile_row, tile_column, k, row, column)
    sch.reverse_compute_at(sch.cache_write(block, 0, "local"), tile_column)
    sch.unroll(row)
    sch.vectorize(column)


sch = tir.Schedule(distances, seed=0)
tiled(sch)
print(sch.trace)

result = np.empty_like(expected)
tir.interpret(sch.mod["main"], x, y, result)
np.testing.assert_array_equal(result, expected)

# %% [markdown]
# The trace lists the steps, and what each draw decided.
#
# ## Tune it
#
# Which of the eight is fastest depends on the CPU, and the sure way to know is to measure. That is the job of
# a *tuner*. It draws schedules from the space, compiles them, checks their results and times them. Each such
# attempt is a *trial*, and to be quick we allow only four. The tuner keeps the best trace in the folder
# `work_dir`, so that a later run can go on from there. `compile_tir` looks that trace up, and gives it back
# as a schedule.

# %%
with tempfile.TemporaryDirectory() as work_dir:
    space = ms.space_generator.ScheduleFn(tiled)
    database = ms.tune_tir(
        distances, "llvm --num-cores=1", work_dir, max_trials_global=4, space=space, seed=0
    )
    best = ms.tir_integration.compile_tir(database, distances, "llvm")
print(best.trace)

# %% [markdown]
# An empty trace would mean that no candidate beat the function as we wrote it. Without `space`, the tuner
# varies the sizes in the built-in schedule, and the command `tvmlite tune MODEL` does that for every kernel
# of a model.
#
# ## Call it from a graph
#
# You will usually want your own loops for one step of a model, and ordinary ops for the rest. A module can
# hold both kinds of function. In TVMScript, a graph function is marked `@R.function`. The `R` is for Relax,
# TVM's newer way to write graphs, which here makes the same graphs as Relay does.
#
# The two kinds work differently. In a graph, every step gives a value and changes nothing, whereas a loop
# function writes into a buffer. `R.call_tir` joins the two. It allocates a buffer of the type that
# `out_sinfo` states, has the loop function fill it, and gives that as its value. `R.dataflow()` encloses the
# steps of the graph, and `R.output` names the values that are used after it.


# %%
@I.ir_module
class Similarity:
    @T.prim_func
    def bell(D: T.Buffer((96, 128), "float32"), S: T.Buffer((96, 128), "float32")):
        for i, j in T.grid(96, 128):
            with T.block("S"):
                vi, vj = T.axis.remap("SS", [i, j])
                S[vi, vj] = T.exp(-D[vi, vj] / 8.0)

    @R.function
    def main(d: R.Tensor((96, 128), "float32")):
        with R.dataflow():
            s = R.call_tir(Similarity.bell, (d,), out_sinfo=R.Tensor((96, 128), "float32"))
            total = R.sum(s, axis=1)
            R.output(total)
        return total


Similarity.show()

# %% [markdown]
# We have not scheduled `bell`, so building the graph gives it a built-in schedule, as it does for `R.sum`.
#
# ## A pass over loops
#
# The passes of tutorial 2 rewrite graphs. Loop functions go through passes of their own, between the schedule
# and the generated code, and you can add one.
#
# Ours replaces a division, which is slow, by a multiplication. Multiplying by 1/8 gives exactly what dividing
# by 8 does. That is so for a power of two, whose reciprocal a float holds exactly, but not for other numbers.
# `ir_transform` offers us each node of the function in turn, and we return its replacement, or None to leave
# it alone. We look for a `Div` whose second operand is a `FloatImm`, which is a float constant.


# %%
def as_product(node):
    if isinstance(node, tir.Div) and isinstance(node.b, tir.FloatImm) and node.b.value in (2, 4, 8, 16):
        return node.a * (1 / node.b.value)
    return None


@tir.transform.prim_func_pass(opt_level=0)
def MultiplyByReciprocal(func, mod, ctx):
    return func.with_body(tir.stmt_functor.ir_transform(func.body, None, as_product))


with tvm.transform.PassContext(opt_level=3, config={"tir.add_lower_pass": [(1, MultiplyByReciprocal)]}):
    print(lowered := tvm.lower(Similarity["bell"]))
    vm = relax.VirtualMachine(relax.build(Similarity, "llvm"), tvm.cpu())

assert "T.float32(0.125)" in lowered.script()
np.testing.assert_allclose(vm["main"](expected).numpy(), np.exp(-expected / 8).sum(axis=1), rtol=1e-5)

# %% [markdown]
# The 1 is the pass's phase, which says when it runs: here, just after the blocks have been taken away.
#
# ## Exercise
#
# Print `tvm.schedules.default_schedule(distances).trace`. The rule for matrix products has never heard of
# distances, so why does it take this function? Time its schedule against the tuner's best. Then change
# `distances` to find the largest `T.abs(X[vi, vk] - Y[vk, vj])`, with `T.max`. Does `tiled` need to change?
#
# [Loops and schedules](../docs/loops.md) is the reference for all of this.
