# %% [markdown]
# # 14. Gradients, and training a network
#
# A network computes its answers from its *weights*, and its *loss* is one number that says how wrong those
# answers are. To train it is to nudge the weights, again and again, in the direction that makes the loss
# smaller. The *gradient* gives that direction: for each weight, how fast the loss changes with it. We could
# measure it by changing one weight at a time, but that takes a run of the network for each weight.
#
# A compiler can do better, because it sees the graph. Each op knows how its result changes with its own
# arguments, and the chain rule multiplies these slopes along the graph. If we go backwards, from the loss to
# the weights, one walk finds all the gradients at once. That is reverse mode, or backpropagation. Here it is
# a pass like any other: a graph goes in, and a larger graph comes out.

# %%
import matplotlib.pyplot as plt
import numpy as np

from tvmlite import relay
from tvmlite.relay import testing

a, b = relay.var("a", shape=()), relay.var("b", shape=())
small = relay.transform.gradient(relay.Function([a, b], relay.sin(a) * b + a))
print(small)

# %% [markdown]
# The new function returns the old result, and a tuple with a gradient for each parameter. Read it from
# `ones_like`, which is the gradient of the result with respect to itself. The product hands each factor that
# gradient times the other factor, and `sin` multiplies by `cos`. Since `a` is used twice, it gets two shares,
# which are added. So the gradients are b cos(a) + 1 and sin(a).

# %%
value, (of_a, of_b) = relay.create_executor().evaluate(small)(np.float32(0), np.float32(3))
assert (of_a.numpy(), of_b.numpy()) == (4, 0)

# %% [markdown]
# ## A problem and a network
#
# Our data is three arms of a spiral, which no straight line can separate. The network is two matrix products
# with a `relu` between them, which turns negative numbers to 0. It gives each point a score for each arm, and
# *softmax* turns the three scores into probabilities. A point's label has a 1 for its arm, and 0 for the
# others. The loss is the *cross entropy*: the mean of minus the logarithm of the probability that the network
# gave to the right arm.

# %%
random = np.random.default_rng(0)


def spiral(count):
    arm, radius = random.integers(0, 3, count), random.uniform(0.1, 1, count)
    angle = arm * 2 * np.pi / 3 + 4 * radius + random.normal(0, 0.15, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points.astype("float32"), np.eye(3, dtype="float32")[arm]


shapes = {"w1": (32, 2), "b1": (32,), "w2": (3, 32)}
w1, b1, w2 = weights = [relay.var(name, shape=shape) for name, shape in shapes.items()]
x, labels = relay.var("x", shape=("batch", 2)), relay.var("labels", shape=("batch", 3))

scores = relay.nn.dense(relay.nn.relu(relay.nn.dense(x, w1) + b1), w2)
loss = relay.nn.cross_entropy_with_logits(relay.nn.log_softmax(scores), labels)
with_gradients = relay.transform.gradient(relay.Function([*weights, x, labels], loss))

# %% [markdown]
# ## One step, compiled
#
# The gradients are ordinary expressions, so we can go on building with them. A step of *gradient descent*
# takes a little of each gradient from its weight. `TupleGetItem(t, n)` is the node for `t[n]`. We do not use
# the gradients of `x` and `labels`, so the compiler never computes them.

# %%
result = with_gradients(*weights, x, labels)
gradients = relay.TupleGetItem(result, 1)
updated = [weight - 0.5 * relay.TupleGetItem(gradients, n) for n, weight in enumerate(weights)]
step = relay.Function([*weights, x, labels], relay.Tuple([relay.TupleGetItem(result, 0), *updated]))

lib = relay.build(step)
print(*lib.lib.function_names(), sep="\n")

# %% [markdown]
# The backward ops were fused as forward ops are: nothing after the pass knows that this is training. Each
# step now takes a *batch* of fresh points, and the weights that the step before it returned.

# %%
values = [random.normal(0, 0.5, shape).astype("float32") for shape in shapes.values()]
losses = []
for _ in range(1500):
    batch_loss, *values = lib.run(*values, *spiral(128))
    losses.append(float(batch_loss))

predict = relay.create_executor().evaluate(relay.Function([*weights, x], relay.argmax(scores, axis=1)))
points, answers = spiral(1000)
accuracy = np.mean(predict(*values, points).numpy() == answers.argmax(axis=1))
print(f"the loss fell from {losses[0]:.2f} to {losses[-1]:.3f}, and {accuracy:.1%} of new points are right")
assert accuracy > 0.97

grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 150, dtype="float32")] * 2), axis=-1)
regions = predict(*values, grid.reshape(-1, 2)).numpy().reshape(150, 150)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.semilogy(losses)
left.set(xlabel="step", ylabel="loss")
right.imshow(regions, extent=(-1, 1, -1, 1), origin="lower", alpha=0.3)
right.scatter(*points.T, c=answers.argmax(axis=1), s=6)
right.set(title="new points, and the arm that the network picks")
plt.show()

# %% [markdown]
# ## The gradient of your own op
#
# We never told the pass about `relu`. It has rules for a few basic ops, and differentiates any other from its
# formula, so your own op needs no rule either. `check_grad` compares a gradient with the slow method from the
# top of this page.


# %%
@relay.op.define("my.bump", pattern="elemwise")
def bump(data):
    """1 / (1 + x^2)."""
    return 1.0 / (1.0 + data * data)


v = relay.var("v", shape=(5,), dtype="float64")
testing.check_grad(relay.Function([v], bump(v)), [np.linspace(-2, 2, 5)])

# %% [markdown]
# A rule of your own takes the place of the formula, and may be cheaper. It gets the call, which stands for
# its result, and the gradient of that result. It returns a gradient for each argument.


# %%
@relay.op.register_gradient("my.bump")
def bump_gradient(orig, grad):
    return [grad * -2.0 * orig.args[0] * orig * orig]


testing.check_grad(relay.Function([v], bump(v)), [np.linspace(-2, 2, 5)])

# %% [markdown]
# ## Exercise
#
# Drop the minus sign from `bump_gradient`, and see what `check_grad` says. Then train with `bump` in the
# place of `relu`. Last, add momentum to `step`: give it a velocity for each weight, as a further parameter
# and result. How many steps does it now take to bring the loss below 0.1?
