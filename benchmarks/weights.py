"""Products with narrow weights beside float32 ones, in a stack of layers that is too large for any cache."""

import functools

import ml_dtypes
import numpy as np

from benchmarks.measure import interleaved, print_table
from tvmlite import relay

LAYERS, WIDTHS = 100, (576, 1536)
FORMS = {
    "float32": np.float32,
    "bfloat16": ml_dtypes.bfloat16,
    "float16": np.float16,
    "int8": None,
    "int4": None,
}


def build(form):
    rng, y = np.random.default_rng(0), relay.var("x", shape=("rows", WIDTHS[0]))
    for layer in range(LAYERS):
        depth, columns = WIDTHS[:: -1 if layer % 2 else 1]
        weight = rng.standard_normal((columns, depth), "float32") / depth**0.5
        y = relay.nn.dense(y, relay.const(weight.astype(FORMS[form] or "float32").astype("float32")))
    with relay.build_config(opt_level=3, config={"relay.QuantizeWeights.dtype": "" if FORMS[form] else form}):
        return relay.build(y)


def main():
    builds, table = {form: build(form) for form in FORMS}, []
    sizes = {form: sum(x.numpy().nbytes for x in each.get_params().values()) for form, each in builds.items()}
    for rows in (1, 16, 128):
        x = np.random.default_rng(1).standard_normal((rows, WIDTHS[0]), "float32")
        times = interleaved({form: functools.partial(each.run, x) for form, each in builds.items()}, 5)
        for form, seconds in times.items():
            table.append(
                [str(rows), form, seconds * 1e3, sizes[form] / seconds / 1e9, times.speed(form, "float32")]
            )
    print_table(["rows", "weights", "ms", "GB/s", "speed"], table)
