# %% [markdown]
# # 8. Schedules: from a triple loop to a fast matrix product
#
# Most of a neural network's time goes into matrix products. A product is easy to write, as three nested loops
# around `C[i, j] += A[i, k] * B[k, j]`, but those loops use only a part of the CPU's speed. The reason is
# that a CPU can multiply much faster than it can fetch numbers from memory. It keeps data in a few kinds of
# place, and each is larger and slower than the one before:
#
# | Place | Holds about |
# |---|---|
# | *Registers*, where arithmetic is done | A few hundred floats |
# | The *L1 cache*, a copy of the memory that was used last | 32 KB |
# | The *L2 cache*, a larger such copy | 1 MB |
# | Main memory, usually behind one more cache | Gigabytes |
#
# Fast code does as much as it can with each number while that number is near. So we keep two things apart. A
# *formula* says what each element of the result is. A *schedule* says in which order to compute the elements,
# and where to keep them meanwhile. The product does the same multiplications under every schedule, yet one
# schedule runs many times faster than another. In this tutorial you start from the plain loops, and change
# one thing at a time until they are about as fast as NumPy.
#
# ## The formula
#
# Formulas are written with `te`, short for tensor expressions. `placeholder` is an input, `reduce_axis` is an
# index to sum over, and `compute` gives the element at `i, j`. `create_prim_func` puts plain loops around
# that.

# %%
import timeit

import numpy as np

import tvmlite as tvm
from tvmlite import te, tir
from tvmlite.schedules import default_schedule

N = 768
A, B = te.placeholder((N, N), name="A"), te.placeholder((N, N), name="B")
k = te.reduce_axis((0, N), name="k")
C = te.compute((N, N), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
matmul = te.create_prim_func([A, B, C])
matmul.show()

# %% [markdown]
# That is a *loop function*, or `PrimFunc`. `T.grid` is short for three nested loops. Inside them is a
# *block*, which holds one step of the work. The block says that two of its axes are *spatial* ("S"), which
# means that they choose an element of `C`. The third is a *reduction* axis ("R"): its steps all add into that
# one element. A schedule rearranges the loops around a block, and uses those letters to refuse any change
# that would give a wrong answer.
#
# We need some helpers, which you can skim. `step` prints the loops as they will be compiled, with the blocks
# taken away. In them, `T.fma(a, b, c)` is `a * b + c` as one instruction, a *fused multiply-add*. `measure`
# compiles the steps since its last call, times each on one thread, and checks it against NumPy. It reports
# GFLOP/s: billions of multiplications or additions a second.
#
# The last lines of the cell make the schedule, and ask it for handles to the block and its three loops. We
# use those to say which loop each change is about.

# %%
rng = np.random.default_rng(0)
a, b = (tvm.nd.array(rng.normal(size=(N, N)).astype("float32")) for _ in range(2))
expected = a.numpy() @ b.numpy()
waiting, results = {}, {}


def step(name, sch, threads=1):
    waiting[name] = sch.mod, threads
    print(f"--- {name}\n{tvm.lower(sch.mod)['main']}\n")


def report(name, seconds):
    gflops = 2 * N**3 / seconds / 1e9
    print(f"{name:12} {seconds * 1e3:7.1f} ms {gflops:6.1f} GFLOP/s {'#' * min(60, round(gflops / 3))}")


def measure():
    with tvm.runtime.build_batch():  # One run of the C compiler for all of them.
        kernels = [(name, tvm.build(mod), threads) for name, (mod, threads) in waiting.items()]
    waiting.clear()
    for name, kernel, threads in kernels:
        c = tvm.nd.empty((N, N))
        with tvm.runtime.thread_limit(threads):
            report(name, kernel.time_evaluator("main", number=1, repeat=2)(a, b, c).min)
        results[name] = c.numpy()
        np.testing.assert_allclose(results[name], expected, atol=1e-3)


sch = tir.Schedule(matmul)
block = sch.get_block("C")
i, j, k = sch.get_loops(block)
step("plain", sch)

# %% [markdown]
# ## Read memory in order
#
# A matrix is stored one row after another, and the CPU fetches memory in *lines* of 64 bytes, or 16 floats.
# Our innermost loop is over `k`, so it goes down a column of `B`. Each step fetches a whole line and uses one
# float of it. Each step must also wait for the step before, since both add to the same element.
#
# `reorder` swaps loops. With `j` innermost, `B` and `C` are read along their rows, so every float that is
# fetched gets used. Neighbouring steps now add to different elements, and none waits for another.

# %%
sch.reorder(k, j)
step("reorder", sch)

# %% [markdown]
# ## Work on a tile
#
# Now every row of `C` reads the whole of `B`, and uses each element once. If we work on six rows together,
# each element that we fetch serves all six.
#
# `split` makes two loops out of one. Splitting 768 rows by `[None, 6]` gives an outer loop of 128 steps and
# an inner one of 6; the `None` is worked out for you. We split the rows and the columns, and move the two
# inner loops inside `k`. That gives a *tile*: a small rectangle of `C` that is finished before the next is
# begun.
#
# The aim is to hold the tile in the CPU's *vector registers*, each of which holds several floats side by
# side. So they decide its size. A CPU with the AVX-512 instructions has 32 registers of 16 floats. Six rows
# of four vectors take 24 of them, which leaves room for a row of `B` and an element of `A`. One with AVX2 has
# 16 registers of 8 floats, and six rows of two vectors fit.

# %%
machine = tvm.runtime.this_machine()
height, width = 6, machine.registers // 8 * machine.vector_bytes // 4
print(f"{machine}: a tile of {height} x {width}")

tile_row, row = sch.split(i, [None, height])
tile_column, column = sch.split(j, [None, width])
sch.reorder(tile_row, tile_column, k, row, column)
step("tile", sch)

# %% [markdown]
# ## Use vectors
#
# One vector instruction does 8 or 16 multiplications and additions at once, one in each position, or *lane*,
# of a register. `vectorize` runs the steps of a loop in those lanes, so the steps must not depend on each
# other. The columns of the tile suit that, and they lie next to each other in memory too.
#
# The steps of a sum do depend on each other. If we ask to vectorize `k`, the schedule says why not, and stays
# as it was.

# %%
try:
    sch.vectorize(k)
except tir.ScheduleError as error:
    print(error)

sch.vectorize(column)
step("vectorize", sch)

# %% [markdown]
# ## Keep the totals in registers
#
# Every step still loads a running total from `C`, adds to it and stores it back. It would be better to keep
# the totals close by, and store each one once, when it is finished.
#
# That takes two changes. `cache_write` has the block add up in a *buffer*, or array, of its own, and makes a
# second block that copies the finished totals to `C`. At first that buffer is as large as `C`.
# `reverse_compute_at` then moves the copy inside the loop over tiles. Now only one tile's totals exist at a
# time, so the buffer shrinks to that size. Look for `C_local` in the output.

# %%
copy = sch.cache_write(block, 0, "local")
sch.reverse_compute_at(copy, tile_column)
sch.vectorize(sch.get_loops(copy)[-1])
step("accumulate", sch)

# %% [markdown]
# An instruction has to name its registers: it cannot pick one by an index that is computed as it runs. So
# `C_local[row, ...]` cannot be a register while `row` is a variable. `unroll` writes the loop's body out once
# for each row. Then every index is a constant, and the C compiler can keep the whole tile in registers for
# the length of the loop over `k`.
#
# Let us time all the steps so far.

# %%
sch.unroll(row)
step("unroll", sch)
measure()

# %% [markdown]
# The time may not fall at every step. The C compiler finds some of these changes by itself, such as vectors
# for a simple loop. And some steps only prepare for a later one, as the tile did for the registers.
#
# ## Pack B
#
# The arithmetic is now quick, and it spends its time waiting for `B`. A tile reads a narrow strip of `B` from
# top to bottom, jumping a whole row at each step. The CPU fetches ahead when it sees memory being read in
# order, but it is poor at that across such jumps. Addresses that are evenly spaced also compete for the same
# few places in the cache.
#
# So we first copy `B` into the order in which the tiles read it, one strip after another. That is called
# *packing*, and a packed strip is a *panel*. The copy moves N² elements and the product takes N³ steps, so it
# soon pays. `cache_read` makes the copy. `transform_layout` says where each element goes: the one at `k, j`
# moves to panel number `j // width`, row `k`, column `j % width`.

# %%
pack = sch.cache_read(block, 1, "global")  # The block's input number 1 is B.
sch.transform_layout(pack, ("write", 0), lambda k, j: (j // width, k, j % width))
pack_row, pack_column = sch.get_loops(pack)
sch.vectorize(sch.split(pack_column, [None, width])[1])
step("pack", sch)

# %% [markdown]
# ## Stay in the L2 cache
#
# Each row of tiles goes through all the panels, and together they are too large for the L2 cache. By the time
# the next row wants the first panel again, it has gone. The cure is to tile once more, on a larger scale. We
# take as many rows of `A` as fill half of the cache, and use one panel for all of them before the next.

# %%
tiles = max(1, machine.l2 // 2 // (height * N * 4))
band, tile_row = sch.split(tile_row, [None, tiles])
sch.reorder(band, tile_column, tile_row)
step("L2 blocks", sch)

# %% [markdown]
# Such a set of rows is a *band*. The bands need not divide the rows evenly: the loop over `i_0_1` stops early
# in the last one.
#
# ## Use every core
#
# So far one core of the CPU has done everything. No two tiles write the same element, so `parallel` can share
# them out among threads, one on each core. Before that, `fuse` makes one loop of the outer two. That gives
# the threads more pieces to share, and so more even shares. (It joins two nested loops, and is not the fusion
# of ops in tutorial 5.)

# %%
sch.parallel(sch.fuse(band, tile_column))
sch.parallel(pack_row)
step("parallel", sch, threads=tvm.runtime.num_threads())
measure()

# %% [markdown]
# Floats are rounded at each addition, so a sum can change if its terms are added in another order. But our
# steps only changed when each element of `C` is worked on. Its own terms were always added in the order of
# `k`. So the results agree to the last bit.

# %%
assert all(np.array_equal(result, results["plain"]) for result in results.values())

# %% [markdown]
# ## The whole schedule
#
# Here are the same steps as one function, for a product of any fixed size. It adds one more: it takes four
# steps of `k` at a time, so that less of the CPU's effort goes into counting them.
# `python -m benchmarks matmul` races this function against NumPy.


# %%
def schedule_matmul(matmul):
    machine, sch = tvm.runtime.this_machine(), tir.Schedule(matmul)
    block = sch.get_block("C")
    i, j, k = sch.get_loops(block)
    height, width = 6, machine.registers // 8 * machine.vector_bytes // 4
    tiles = max(1, machine.l2 // 2 // (height * sch.get(k).extent * 4))

    tile_row, row = sch.split(i, [None, height])
    band, tile_row = sch.split(tile_row, [None, tiles])
    tile_column, column = sch.split(j, [None, width])
    sch.reorder(band, tile_column, tile_row, k, row, column)
    copy = sch.cache_write(block, 0, "local")
    sch.reverse_compute_at(copy, tile_row)
    sch.vectorize(sch.get_loops(copy)[-1])
    sch.vectorize(column)
    sch.unroll(row)
    sch.unroll(sch.split(k, [None, 4])[1])

    pack = sch.cache_read(block, 1, "global")
    sch.transform_layout(pack, ("write", 0), lambda k, j: (j // width, k, j % width))
    pack_row, pack_column = sch.get_loops(pack)
    sch.vectorize(sch.split(pack_column, [None, width])[1])
    sch.parallel(sch.fuse(band, tile_column))
    sch.parallel(pack_row)
    return sch


step("all together", schedule_matmul(matmul))

# %% [markdown]
# ## The built-in schedule
#
# You do not have to write a schedule for each model, because `relay.build` has rules that write one. They use
# no other tools than those you have just seen. The rule for products is in `tvmlite/schedules/_product.py`.
# Every schedule keeps a *trace*, a list of the steps that were taken, so we can read what the rule did.

# %%
built_in = default_schedule(matmul)
print(built_in.trace)
step("built-in", built_in)
measure()

# %% [markdown]
# You can recognise the packing, the blocks and the parallel loop. `cache_operand` is a `cache_read` that also
# serves a transposed matrix or a convolution. The register tile seems to be missing, because `tensorize`
# hands the three inner loops to a tile that was compiled when tvmlite was installed. That saves compiling it
# again for every layer of a model. For float64 or integers, the rule unrolls and vectorizes as we did.
#
# Here is NumPy. It uses every core, unless you start Python with `OMP_NUM_THREADS=1`.

# %%
x, y = a.numpy(), b.numpy()
report("NumPy", min(timeit.repeat(lambda: x @ y, number=1, repeat=3)))

# %% [markdown]
# ## The same steps in te's spelling
#
# You will meet another notation in older TVM programs. They make the schedule from a tensor, and write `s[C]`
# where we had a block. The steps are the same: `tile` is two splits and a reorder.

# %%
s = te.create_schedule(C.op)
tile_row, tile_column, row, column = s[C].tile(*C.op.axis, height, width)
s[C].reorder(tile_row, tile_column, *C.op.reduce_axis, row, column)
s[C].vectorize(column)
print(tvm.lower(s, [A, B, C]))

# %% [markdown]
# ## Exercise
#
# Beat the built-in schedule. Change `schedule_matmul`, and time it with
# `step("mine", schedule_matmul(matmul))` and `measure()`. Here are some things to try.
#
# - Make the tile twice as high. Why is it slower, although it fetches less?
# - Pack `A` too, so that the six elements that one step needs are next to each other.
# - Try other numbers of tiles in a band. Tutorial 9 has the tuner make such trials for you.
# - Set `N = 1000`, which the tile does not divide, and find how the printed loops deal with the edges.
#
# [Loops and schedules](../docs/loops.md) lists every step that a schedule can take.
