# %% [markdown]
# # 1. A first graph
#
# NumPy runs your code one operation at a time. When it computes `np.tanh(a + b)`, it writes all of `a + b` to
# memory before it hears about the `tanh`, so it has no chance to do the two together. A *tensor compiler*
# takes the whole computation first, looks for a faster way to get the same result, and only then runs it. (A
# *tensor* is just an array with any number of axes.)
#
# You give it the computation as a *graph*. Each node of the graph is an input, a constant, or an *op*: an
# operation such as `add` or `tanh`, applied to other nodes. The language of these graphs is called Relay. In
# this tutorial you build a graph, and then run it in two ways.
#
# ## Describe it
#
# Our program is one layer of a neural network. In NumPy it would be `np.tanh(x @ weight.T + 0.5)`.
# `relay.var` makes an input, which has a shape but no values yet, and `relay.nn.dense` is the op for
# `x @ weight.T`. A `Function` lists the inputs and the result. A *module* holds functions by name, and the
# one called `main` is the one that runs.

# %%
import numpy as np

import tvmlite as tvm
from tvmlite import relay

x = relay.var("x", shape=("batch", 4))
weight = relay.var("weight", shape=(3, 4))
y = relay.tanh(relay.nn.dense(x, weight) + 0.5)
mod = tvm.IRModule.from_expr(relay.Function([x, weight], y))
print(mod)

# %% [markdown]
# Nothing has been computed: `y` is a node that says how to compute a value. The text that was printed is the
# compiler's own form of your program, its *intermediate representation* or IR. Each line applies one op, and
# `%0` and `%1` name the values in between.
#
# ## Types
#
# Every node has a *type*, which is a shape and a dtype. You gave the types of the inputs, and the compiler
# works out all the others. That is called *type inference*.
#
# We wrote `"batch"` for the number of rows of `x`. A name in a shape is a *symbolic size*: it stands for a
# number that is not known until the program runs. Type inference carries it through, so `y` has `batch` rows
# too. If two shapes cannot agree, you get an error now, before there is any data. Below, we try to add three
# columns to four.

# %%
print(y.checked_type)
try:
    print((y + x).checked_type)
except tvm.TVMError as error:
    print(error)

# %% [markdown]
# ## Interpret it
#
# The simplest way to run a graph is to visit its nodes in order, and call NumPy for each op. That is what the
# *interpreter* does. It gains no speed, but it is easy to trust, so compiled code is tested against it.
# `create_executor("debug", mod)` asks for the interpreter, and `evaluate()` gives a Python function that
# takes the inputs.

# %%
rng = np.random.default_rng(0)
x_value = rng.normal(size=(2, 4)).astype("float32")
weight_value = rng.normal(size=(3, 4)).astype("float32")

interpreted = relay.create_executor("debug", mod).evaluate()(x_value, weight_value).numpy()
print(interpreted)

# %% [markdown]
# ## Compile it
#
# `relay.build` turns the graph into machine code. It first simplifies the graph. Then it writes loops for the
# ops in Cython, a dialect of Python that translates to C, and calls the C compiler. That takes a second or
# two the first time; after that the result comes from a cache.
#
# `params` are inputs that will never change, such as a network's trained weights, so the compiler may treat
# them as constants. The target `"llvm"` means this computer's CPU. The name comes from Apache TVM, the large
# compiler whose interface tvmlite follows. `run` returns a list, with an array for each result.

# %%
lib = relay.build(mod, target="llvm", params={"weight": weight_value})
(compiled,) = lib.run(x=x_value)
np.testing.assert_allclose(compiled, interpreted, atol=1e-6)
print(lib.lib.function_names())

# %% [markdown]
# A *kernel* is a compiled function that loops over arrays. Only one name was printed, so our three ops became
# one kernel. Tutorial 5 shows how.
#
# Because `batch` is symbolic, that kernel serves every number of rows. Here we give it 1,000, in the way that
# programs written for TVM usually do: through an *executor*, an object that keeps its inputs and outputs
# between runs.

# %%
executor = tvm.contrib.graph_executor.GraphModule(lib["default"](tvm.cpu()))
executor.set_input("x", np.ones((1000, 4), "float32"))
executor.run()
print(executor.get_output(0).shape)

# %% [markdown]
# ## Exercise
#
# Add a second layer, with `relay.nn.softmax` after it. Predict the result's type and the number of kernels
# before you print them. Then save the module with `lib.export_library("two_layers.tvml")`, and load it with
# `tvm.runtime.load_module`.
