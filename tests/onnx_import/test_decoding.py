"""Tutorial 13 on a tiny language model with random weights, against the same model written in NumPy."""

import itertools
import json
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from tvmlite.runtime import load_module

TUTORIALS = Path(__file__).parents[2] / "tutorials"
WIDTH, HEADS, KV_HEADS, HEAD, INNER, LAYERS, WORDS = 32, 4, 2, 8, 32, 2, 128
CONFIG = {
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "num_hidden_layers": LAYERS,
    "vocab_size": WORDS,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "eos_token_id": None,
}
LAYER = {
    "input_layernorm": [WIDTH],
    "post_attention_layernorm": [WIDTH],
    **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (WIDTH, WIDTH)),
    **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (KV_HEADS * HEAD, WIDTH)),
    **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (INNER, WIDTH)),
    "mlp.down_proj": [WIDTH, INNER],
}


def random_weights():
    shapes = {f"layers.{n}.{name}": shape for n in range(LAYERS) for name, shape in LAYER.items()}
    shapes |= {"embed_tokens": [WORDS, WIDTH], "norm": [WIDTH]}
    rng = np.random.default_rng(0)
    return {
        f"model.{name}.weight": rng.normal(len(shape) == 1, 0.3, shape).astype(ml_dtypes.bfloat16)
        for name, shape in shapes.items()
    }


WEIGHTS = random_weights()


def expected_logits(ids):
    """Of the token after `ids`, in float64 and with no cache."""

    def weight(name):
        return WEIGHTS[f"model.{name}.weight"].astype("float64")

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight(name)

    def heads(x, name):
        x = (x @ weight(name).T).reshape(len(ids), -1, HEAD).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), 0)

    def turned(x):
        angles = np.outer(range(len(ids)), 100 ** -np.linspace(0, 1, HEAD // 2, endpoint=False))
        z = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([z.real, z.imag], -1)

    h = weight("embed_tokens")[ids]
    for layer in (f"layers.{n}." for n in range(LAYERS)):
        q, k, v = (heads(norm(h, layer + "input_layernorm"), f"{layer}self_attn.{x}_proj") for x in "qkv")
        scores = np.tril(np.exp(turned(q) @ turned(k).swapaxes(1, 2) / HEAD**0.5))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(h.shape)
        h = h + mixed @ weight(layer + "self_attn.o_proj").T
        x = norm(h, layer + "post_attention_layernorm")
        gate, up = (x @ weight(f"{layer}mlp.{name}_proj").T for name in ("gate", "up"))
        h = h + gate / (1 + np.exp(-gate)) * up @ weight(layer + "mlp.down_proj").T
    return weight("embed_tokens") @ norm(h[-1], "norm")


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Its variables, once it has run."""
    folder = tmp_path_factory.mktemp("llama")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    save_file(WEIGHTS, folder / "model.safetensors")
    letters = {"type": "BPE", "vocab": {chr(n): n for n in range(WORDS)}, "merges": []}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": letters}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLAMA_FOLDER", str(folder))
        patch.syspath_prepend(TUTORIALS)
        return runpy.run_path(str(TUTORIALS / "13_language_model.py"))


def test_greedy_decoding_gives_the_tokens_of_the_reference(tutorial):
    ids = [5, 17, 99]
    for token, _ in itertools.islice(tutorial["generate"](tutorial["lib"], ids.copy()), 40):
        assert token == expected_logits(ids).argmax()
        ids.append(token)
    assert len(set(ids)) > 10


def test_an_export_decodes_a_batch_in_pieces_of_any_length(tutorial, tmp_path):
    tutorial["lib"].export_library(tmp_path / "llama.tvml")
    lib, ids = load_module(tmp_path / "llama.tvml"), np.random.default_rng(1).integers(0, WORDS, (2, 60))
    cache, shared = [np.zeros((2, KV_HEADS, 0, HEAD), "float32")] * 2 * LAYERS, []
    for start, stop in itertools.pairwise([0, 9, 10, 11, 14, 33, 34, 60]):
        logits, *longer = lib.run(ids[:, start:stop], [range(start, stop)] * 2, *cache)
        expected = [expected_logits(row[:stop]) for row in ids]
        np.testing.assert_allclose(logits[:, -1], expected, atol=1e-4)
        shared.append(all(map(np.shares_memory, cache, longer)))
        cache = longer
    assert shared == [False, False, True, True, False, True, True]
