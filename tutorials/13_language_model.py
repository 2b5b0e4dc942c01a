# %% [markdown]
# # 13. A language model, at the speed of memory
#
# A language model writes text one *token* at a time, where a token is a word or a part of one. Given the
# tokens so far, it gives a score, called a *logit*, to every token that could come next. We pick one, add it
# to the text, and run the model again. This loop is called *decoding*.
#
# Our model, SmolLM2, has 135 million weights. Each new token needs every weight once, for a single
# multiplication and addition. The weights are far too many for the CPU's caches, and fetching one from memory
# takes longer than the arithmetic does. So the pace is set by how fast memory can be read. In this tutorial
# you run the model, work out that limit, and see how close we come.
#
# ## Build it
#
# The first run downloads 270 MB. `llama.py`, beside this file, writes the model as ONNX, and we import and
# build that as in tutorial 10. SmolLM2 is of the Llama family. To try another such model, set the environment
# variable `LLAMA_FOLDER` to the folder of its files.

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
# ## The KV cache
#
# Besides the tokens and their positions, the model has many inputs called `past`. Here is why. In each layer,
# a token looks back at all the earlier ones, through two vectors that were computed for each of them: its
# *key* and its *value*. Those never change, so it would be a waste to compute them again for every new token.
# We keep them instead, in what is called the *KV cache*.
#
# Each layer takes its cache as `past`, and returns it as `present`, longer by the new tokens. Our loop starts
# with an empty cache, and feeds each step's `present` back in as the next step's `past`. The first step reads
# the whole *prompt*, the text that we start from, and each later one reads a single token. The sizes are
# symbolic, so one build does both.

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
# The graph says to concatenate `past` and the new token's keys. In NumPy, that would copy the whole past at
# every token, so each step would be slower than the last.
#
# tvmlite does what a Python list does when you append to it: it keeps spare room at the end. It sees that the
# joined array is an output. Once that output comes back as an input, it is moved to memory with room to grow,
# and later calls write only the new part. The arrays that we already hold never change, since each is a view
# of the start of that memory. Below, the caches of two steps in a row have different lengths, yet share their
# memory.

# %%
*_, (_, before), (_, after) = itertools.islice(generate(lib, [1, 2, 3]), 4)
print(before[0].shape, "->", after[0].shape)
assert np.shares_memory(before[0], after[0])

# %% [markdown]
# ## The limit
#
# The rate at which memory can be read is its *bandwidth*. If that is 20 GB a second and the weights take 0.27
# GB, no program can make more than 20 / 0.27, or 74, tokens a second.
#
# To measure the bandwidth of this computer, we time a kernel that does nothing but add up as many bytes as
# the weights take. One core reads fastest from several places at once, so it sums four rows side by side.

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
# ## Smaller weights
#
# The ONNX file has four bytes for each weight, but the report shows only two. The model was trained in
# *bfloat16*, a format that is the first two bytes of a float32, so the other two bytes are all zeros. tvmlite
# noticed that and dropped them. It puts them back after each weight has been fetched, so no bit of the result
# changed.
#
# To go faster still, we must read less. *Quantising* to int8 rounds each weight to one of 255 evenly spaced
# values, so that it takes one byte. That halves the weights again, but it does change the results, so the
# answer may differ. [Weights](../docs/weights.md) has the details.

# %%
with relay.build_config(opt_level=3, config={"relay.QuantizeWeights.dtype": "int8"}):
    small = relay.build(mod, params=params)
report(small, answer(small, QUESTION))

# %% [markdown]
# ## Exercise
#
# Try `"int4"`. Is the answer still sensible, and is memory still the limit? Then decode four prompts of one
# length as a batch. The weights are read once for all four: how many tokens a second does that give?
