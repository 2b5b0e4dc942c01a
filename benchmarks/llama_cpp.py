"""llama.cpp as a peer for decoding, through its own `llama-bench`, which feeds the model random tokens.

conda-forge's build 9222 for x86 has no AVX instructions, so it shows far less than llama.cpp can do.
"""

import functools
import json
import shutil
import subprocess

from benchmarks.measure import THREADS

FORMS = {"bfloat16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}
DECODED = 32


def write_gguf(config, weights, path):
    import gguf

    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("no_vocab")
    names, width = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers), config["hidden_size"] // heads
    for name, weight in weights.items():
        if "q_proj" in name or "k_proj" in name:  # It rotates neighbours, rather than a head's two halves.
            weight = weight.reshape(-1, 2, width // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), weight.astype("float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds(path, prefill):
    """Of a token and of a prefill."""
    command = ["llama-bench", "-m", path, "-t", THREADS, "-r", 1, "-p", prefill, "-n", DECODED, "-o", "json"]
    output = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    reading, writing = (result["avg_ns"] / 1e9 for result in json.loads(output))
    return writing / DECODED, reading


def timers(config, weights, folder, prefill):
    """`seconds` for each form of the weights, by name; none if llama.cpp is not installed."""
    if not shutil.which("llama-bench"):
        print("llama-bench is not on PATH, so llama.cpp is left out.\n")
        return {}
    write_gguf(config, weights, source := folder / "model.gguf")
    for form in FORMS.values():
        subprocess.run(["llama-quantize", source, folder / form, form], capture_output=True, check=True)
    return {
        f"llama.cpp {name}": functools.partial(seconds, folder / form, prefill)
        for name, form in FORMS.items()
    }
