"""A model of the Llama family, such as SmolLM2, from its Hugging Face files to ONNX. For tutorial 13.

The graph takes `input_ids`, `position_ids` and each layer's `past.N.key` and `past.N.value`. It returns
`logits`, and then `present.N.key` and `present.N.value` in the same order.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What the graph below takes for granted.
ASSUMED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "tie_word_embeddings": True,
}

# `$` stands for the layer's number.
LAYER = """
    a$ = RMSNormalization<epsilon={epsilon}>(h$, input_layernorm$)
    q$ = MatMul(a$, q_proj$)
    k$ = MatMul(a$, k_proj$)
    v$ = MatMul(a$, v_proj$)
    turned_q$ = RotaryEmbedding<num_heads={heads}>(q$, cos, sin, position_ids)
    turned_k$ = RotaryEmbedding<num_heads={kv_heads}>(k$, cos, sin, position_ids)
    mixed$, "present.$.key", "present.$.value" = Attention<
        q_num_heads={heads}, kv_num_heads={kv_heads}, is_causal=1
    >(turned_q$, turned_k$, v$, "", "past.$.key", "past.$.value")
    attended$ = MatMul(mixed$, o_proj$)
    middle$ = Add(h$, attended$)

    b$ = RMSNormalization<epsilon={epsilon}>(middle$, post_attention_layernorm$)
    gate$ = MatMul(b$, gate_proj$)
    up$ = MatMul(b$, up_proj$)
    sigmoid$ = Sigmoid(gate$)
    silu$ = Mul(gate$, sigmoid$)
    gated$ = Mul(silu$, up$)
    down$ = MatMul(gated$, down_proj$)
    h{following} = Add(middle$, down$)
"""
GRAPH = """
<ir_version: 11, opset_import: ["": 23]>
llama (int64[batch, seq] input_ids, int64[batch, seq] position_ids, {pasts})
    => (float[batch, seq, {vocabulary}] logits, {presents}) {{
    h0 = Gather(embed_tokens, input_ids)
    {layers}
    last = RMSNormalization<epsilon={epsilon}>(h{count}, norm)
    unembed = Transpose(embed_tokens)
    logits = MatMul(last, unembed)
}}
"""


def download(repository=SMOLLM2):
    return snapshot_download(
        repository, allow_patterns=["config.json", "model.safetensors", "tokenizer.json"]
    )


def read(folder):
    """The settings and the weights."""
    config = json.loads(Path(folder, "config.json").read_text())
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise ValueError(f"this exporter needs {key} to be {value}, not {config[key]}")
    return config, load_file(Path(folder, "model.safetensors"))


def to_onnx(config, weights):
    count, heads, kv_heads = (
        config[f"num_{x}"] for x in ("hidden_layers", "attention_heads", "key_value_heads")
    )
    width, epsilon = config["hidden_size"] // heads, f"{config['rms_norm_eps']:e}"
    layers = "".join(
        LAYER.format(epsilon=epsilon, heads=heads, kv_heads=kv_heads, following=n + 1).replace("$", str(n))
        for n in range(count)
    )
    caches = [f"{n}.{kind}" for n in range(count) for kind in ("key", "value")]
    pasts, presents = (
        ", ".join(f'float[batch, {kv_heads}, {length}, {width}] "{tense}.{cache}"' for cache in caches)
        for tense, length in (("past", "past"), ("present", "total"))
    )
    parts = {"pasts": pasts, "presents": presents, "layers": layers, "count": count, "epsilon": epsilon}
    model = onnx.parser.parse_model(GRAPH.format(vocabulary=config["vocab_size"], **parts))

    frequencies = float(config["rope_theta"]) ** (-np.arange(0, width, 2) / width)
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    tensors = {"cos": np.cos(angles), "sin": np.sin(angles)}
    for name, weight in weights.items():  # Such as model.layers.7.mlp.up_proj.weight, which is up_proj7.
        words = name.split(".")
        tensors[words[-2] + "".join(filter(str.isdigit, words))] = weight.T if "_proj" in name else weight
    for name, tensor in tensors.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(tensor.astype("float32"), name))
    return model
