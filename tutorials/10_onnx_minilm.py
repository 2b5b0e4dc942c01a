# %% [markdown]
# # 10. A real model: sentence similarity with MiniLM
#
# So far we have written graphs by hand. Real models have hundreds of ops, and are trained in a framework such
# as PyTorch. *ONNX* is a file format in which such frameworks can save a model's graph together with its
# trained weights. In this tutorial you read an ONNX file, compile it, and use it.
#
# The model is all-MiniLM-L6-v2. It turns a sentence into 384 numbers, called an *embedding*, such that
# sentences with similar meanings get similar numbers. It is a *transformer*, the kind of network that
# language models use, with six layers of the same shape. The first run downloads 90 MB.
#
# ## Import it
#
# `from_onnx` translates each operator in the file into tvmlite's ops. We count those, to see what the model
# is made of.

# %%
import time

import matplotlib.pyplot as plt
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tvmlite import relay

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
mod, params = relay.frontend.from_onnx(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
print(relay.analysis.list_op_freqs(mod))

# %% [markdown]
# It is the same IR as in tutorial 1, only more of it. Most of the work is in the matrix products. The `erf`
# calls belong to GELU, the smooth function that each layer applies between two products. `softmax` turns a
# row of scores into weights that add up to 1. The model uses it for *attention*, the step in which each word
# gathers information from the others. FastMath has a quicker form of both.
#
# ## Compile it
#
# The number of sentences and their length are symbolic sizes, so one build serves for any text.

# %%
with relay.build_config(opt_level=3, required_pass=["FastMath"]):
    lib = relay.build(mod, params=params)
print(lib.input_types)
print(*lib.lib.function_names(), sep="\n")

# %% [markdown]
# Hundreds of ops have become about ten kernels. Fusion joined the ops into groups, and the six layers share
# their kernels, since they differ only in their weights.
#
# ## Run it
#
# A model takes numbers, not text. A *tokenizer* cuts a sentence into *tokens*, which are words or parts of
# words, and gives the number of each. To fit several sentences into one array, it pads the shorter ones. The
# *attention mask* has a 1 for each real token and a 0 for padding.
#
# The model gives a vector for each token. A sentence's vector is the mean over its real tokens. Only its
# direction matters, so we add them up and scale the sum to length 1. The dot product of two such vectors is
# the cosine of the angle between them: near 1 for similar sentences, and near 0 for unrelated ones.

# %%
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
    tokenizer = tokenizer.compile()


def embed(sentences):
    encoded = tokenizer.encode_batch(sentences)
    ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
    # The tokenizer pads to 128. Our module takes any length, so we keep only what the longest sentence needs.
    length = mask.sum(axis=1).max()
    ids, mask = ids[:, :length], mask[:, :length]
    (tokens,) = lib.run(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
    vectors = (tokens * mask[..., None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


sentences = [
    "The cat is asleep on the sofa.",
    "A kitten naps on the couch.",
    "The compiler fuses these loops.",
    "Loop fusion is a code optimisation.",
]
start = time.perf_counter()
vectors = embed(sentences)
print(f"{(time.perf_counter() - start) * 1e3:.0f} ms")

similarity = vectors @ vectors.T
print(similarity.round(2))
assert np.argsort(similarity)[:, -2].tolist() == [1, 0, 3, 2]

plt.figure(figsize=(7.5, 3.6), layout="constrained")
plt.imshow(similarity, vmin=0, vmax=1)
plt.yticks(range(4), sentences)
plt.xticks([])
plt.colorbar(label="cosine similarity")
plt.show()

# %% [markdown]
# Each sentence is nearest to its paraphrase, though they share hardly a word.
#
# ## Exercise
#
# Move the mean into the graph: take `mod["main"].body` and its `attention_mask` parameter, and build a
# function that returns one vector for each sentence. Then ask `relay.compare_fast_math` what FastMath gains
# and costs on this model, with and without `rtol=1e-3`. Is the coarser setting worth it here?
