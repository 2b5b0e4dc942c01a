# %% [markdown]
# # 13. A language model, at the speed of memory
#
# SmolLM2 has 135 million weights, and writes text one token at a time. Each token needs every weight once,
# for a single multiply-add. So the pace is set by how fast memory can be read, and we can work out the limit.
#
# The first run downloads 270 MB. `llama.py`, beside this file, writes the model as ONNX. To try another model
# of that family, set `LLAMA_FOLDER` to the folder of its files.

# %%
import itertools
import os
import time

import llama
import numpy as np
from tokenizers import Tokenizer

from tvmlite import relay

folder = os.environ.get("LLAMA_FOLDER") or llama.download()
config, weights = llama.read(folder)
mod, params = relay.frontend.from_onnx(llama.to_onnx(config, weights))
with relay.build_config(opt_level=3):
    lib = relay.build(mod, params=params)
print(*list(lib.input_types.items())[:4], "...", sep="\n")
print(*list(lib.output_types.items())[:3], "...", sep="\n")

# %% [markdown]
# Each layer attends to the keys and values of all earlier tokens. It takes them as `past` and returns them,
# longer by the new tokens, as `present`. The sizes are symbolic, so one build reads a whole prompt and then
# one token at a time.

# %%
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
    tokenizer = tokenizer.compile()


def generate(lib, ids):
    """The likeliest token after `ids`, then the one after that, and so on. Each comes with the cache."""
    types = list(lib.input_types.values())[2:]
    cache = [np.zeros((1, each.shape[1], 0, each.shape[3]), "float32") for each in types]
    while True:
        positions = cache[0].shape[2] + np.arange(len(ids))
        logits, *cache = lib.run([ids], positions[None], *cache)
        ids = [int(logits[0, -1].argmax())]
        yield ids[0], cache


def answer(lib, question, most=64):
    """Prints the answer as it comes, and returns the tokens a second, once the prompt has been read."""
    prompt = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    tokens, times, shown = [], [], 0
    for token, _ in itertools.islice(generate(lib, list(tokenizer.encode(prompt).ids)), most):
        tokens.append(token)
        times.append(time.perf_counter())
        text = tokenizer.decode(tokens).rstrip("\ufffd")  # A character may take several tokens.
        print(text[shown:], end="", flush=True)
        shown = len(text)
        if token == config["eos_token_id"]:
            break
    print()
    return 1 / np.median(np.diff(times))


QUESTION = "What does a compiler do?"
rate = answer(lib, QUESTION)

# %% [markdown]
# ## The past is not copied
#
# The graph says to concatenate `past` and the new token's keys, which would copy the whole past at every
# token. But tvmlite sees that the result is an output. Once that comes back as an input, it is given room to
# grow, and later calls write only the new part. The arrays that we hold never change: they are views of the
# start of the same memory.

# %%
*_, (_, before), (_, after) = itertools.islice(generate(lib, [1, 2, 3]), 4)
print(before[0].shape, "->", after[0].shape)
assert np.shares_memory(before[0], after[0])

# %% [markdown]
# ## The limit
#
# We time a kernel that does nothing but add up as many bytes as the weights take. One core reads fastest from
# several places at once, so it sums four rows side by side.

# %%
x = relay.var("x", shape=(4, "n", 1024), dtype="int32")
rows = [relay.take(x, relay.const(n), axis=0) for n in range(4)]
reader = relay.build(relay.sum(rows[0] + rows[1] + rows[2] + rows[3], axis=-1))


def report(lib, rate):
    size = sum(np.asarray(weight).nbytes for weight in lib.get_params().values())
    data, seconds = np.ones((4, size // (4 * 4096) + 1, 1024), "int32"), []
    for _ in range(20):
        start = time.perf_counter()
        reader.run(data)
        seconds.append(time.perf_counter() - start)
    bandwidth = data.nbytes / min(seconds)
    print(f"{size / 1e6:.0f} MB of weights, and memory gives {bandwidth / 1e9:.1f} GB/s")
    print(f"{rate:.0f} tokens a second, of a limit of {bandwidth / size:.0f}")


report(lib, rate)

# %% [markdown]
# The ONNX file has four bytes a weight, and the build has two. The model was trained in bfloat16, so the
# other two are zeros: tvmlite noticed, dropped them, and widens each weight in a register. No bit of the
# result changed.
#
# To go faster we must read less. Rounding the weights to int8 halves them again, and does change results.

# %%
with relay.build_config(opt_level=3, config={"relay.QuantizeWeights.dtype": "int8"}):
    small = relay.build(mod, params=params)
report(small, answer(small, QUESTION))

# %% [markdown]
# ## Exercise
#
# Try `"int4"`. Is the answer still sensible, and is memory still the limit? Then decode four prompts of one
# length as a batch. The weights are read once for all four: how many tokens a second does that give?
