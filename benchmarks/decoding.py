"""SmolLM2 beside onnxruntime and llama.cpp: decoding, prefill, perplexity, compile time and memory.

The model is written as tutorial 13 writes it. DECODER_ONNX may name another export of it, with the same
inputs and perhaps an `attention_mask`. llama.cpp takes part if `llama-bench` is on PATH.
"""

import functools
import inspect
import os
import statistics
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer

from benchmarks import llama_cpp
from benchmarks.measure import (
    THREADS,
    in_fresh_process,
    in_turns,
    print_table,
    wait_until_idle,
    with_empty_cache,
)
from tutorials import llama
from tvmlite import relay

PROMPT, DECODED, PREFILL, ROUNDS = 16, 64, 128, 3
PASSAGES, PASSAGE = 6, 512  # For perplexity.

COMPILE = """
import time
start = time.perf_counter()
from tvmlite import relay
mod, params = relay.frontend.from_onnx({model!r})
with relay.build_config(opt_level=3):
    relay.build(mod, params=params)
print(time.perf_counter() - start)
"""
LOAD_OURS = "import tvmlite\nmodel = Ours(tvmlite.runtime.load_module({path!r}))"
LOAD_THEIRS = "import onnxruntime\nmodel = Theirs({path!r})"


class Decoder:
    """`shapes` are those of the inputs, by name. `run` takes a dict of inputs and returns all outputs."""

    def step(self, ids, cache=None):
        pasts = {name: shape for name, shape in self.shapes.items() if name.startswith("past")}
        cache = cache or [np.zeros((1, shape[1], 0, shape[3]), "float32") for shape in pasts.values()]
        start = cache[0].shape[2]
        inputs = {"input_ids": np.array([ids]), "position_ids": start + np.arange(len(ids))[None]}
        if "attention_mask" in self.shapes:
            inputs["attention_mask"] = np.ones((1, start + len(ids)), "int64")
        logits, *cache = self.run(inputs | dict(zip(pasts, cache)))
        return logits[0], cache

    def greedy(self, prompt, count):
        """The tokens, and the mean seconds of a step after the prompt's."""
        logits, cache = self.step(prompt)
        tokens, start = [], time.perf_counter()
        for _ in range(count):
            tokens.append(int(logits[-1].argmax()))
            logits, cache = self.step(tokens[-1:], cache)
        return tokens, (time.perf_counter() - start) / count


class Ours(Decoder):
    def __init__(self, module):
        self.module, self.shapes = module, {name: x.shape for name, x in module.input_types.items()}

    def run(self, inputs):
        return self.module.run(**inputs)


class Theirs(Decoder):
    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = THREADS, 3
        self.session = onnxruntime.InferenceSession(path, options)
        self.path, self.shapes = path, {each.name: each.shape for each in self.session.get_inputs()}

    def run(self, inputs):
        return self.session.run(None, inputs)


def builds(path):
    mod, params = relay.frontend.from_onnx(path)
    for dtype in ("", "int8", "int4"):
        with relay.build_config(opt_level=3, config={"relay.QuantizeWeights.dtype": dtype}):
            module = relay.build(mod, params=params)
        yield f"tvmlite {dtype or 'float32'}", Ours(module)


def dynamic_int8(path, folder):
    """Constants are folded first. Otherwise the last product, of a transposed table, would stay float32."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = f"{folder}/folded.onnx", 3
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "folded.data")
    onnxruntime.InferenceSession(path, options)
    # It would take ONNX's Attention for its own operator of that name.
    quantize_dynamic(options.optimized_model_filepath, f"{folder}/int8.onnx", ["MatMul", "Gemm", "Gather"])
    return f"{folder}/int8.onnx"


def perplexity(model, ids):
    losses = []
    for passage in np.reshape(ids[: PASSAGES * PASSAGE], (PASSAGES, PASSAGE)):
        logits = model.step(passage)[0][:-1]
        logits -= logits.max(-1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(-1)) - logits[np.arange(len(logits)), passage[1:]])
    return float(np.exp(np.mean(losses)))


def speeds(models, ids, others):
    """`others` gives, by name, a function that measures the seconds of a token and of a prefill."""
    tokens, prefills = {}, {name: [] for name in (*models, *others)}

    def timer(name):
        tokens[name], seconds = models[name].greedy(ids[:PROMPT], DECODED)
        for _ in range(2):
            start = time.perf_counter()
            models[name].step(ids[:PREFILL])
            elapsed = time.perf_counter() - start
        return seconds, elapsed

    def turn(name):
        seconds, prefill = timer(name) if name in models else others[name]()
        prefills[name].append(prefill)
        wait_until_idle()
        return seconds

    times = in_turns({name: functools.partial(turn, name) for name in prefills}, ROUNDS)
    assert tokens["tvmlite float32"] == tokens["onnxruntime float32"], "the greedy tokens differ"
    rows = []
    for name, seconds in times.items():
        peer = "onnxruntime " + ("float32" if "float" in name else "int8")
        prefill, peers = (statistics.median(prefills[each]) for each in (name, peer))
        rows.append([name, 1 / seconds, times.speed(name, peer), prefill * 1e3, f"{peers / prefill:.2f}x"])
    print_table(["", "tokens/s", "vs onnxruntime", f"prefill of {PREFILL}, ms", "vs onnxruntime"], rows)


def peak_memory(model, folder):
    """Of a process that loads the model and decodes, and imports nothing else."""
    if isinstance(model, Ours):
        model.module.export_library(path := f"{folder}/model.tvml")
    load = LOAD_OURS.format(path=path) if isinstance(model, Ours) else LOAD_THEIRS.format(path=model.path)
    parts = [
        f"import time, numpy as np\nTHREADS = {THREADS}",
        *map(inspect.getsource, (Decoder, type(model))),
    ]
    return in_fresh_process("\n".join([*parts, load, f"model.greedy(range({PROMPT}), {DECODED})"]))[0]


def main():
    files = llama.download()
    tokenizer = Tokenizer.from_file(f"{files}/tokenizer.json")
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    ids = list(tokenizer.encode(" ".join(topics["types"].split() + topics["execmodel"].split())).ids)
    with tempfile.TemporaryDirectory() as folder:
        if not (path := os.environ.get("DECODER_ONNX")):
            onnx.save(
                llama.to_onnx(*llama.read(files)), path := f"{folder}/model.onnx", save_as_external_data=True
            )
        models = dict(builds(path))
        models |= {
            "onnxruntime float32": Theirs(path),
            "onnxruntime int8": Theirs(dynamic_int8(path, folder)),
        }
        speeds(models, ids, llama_cpp.timers(*llama.read(files), Path(folder), PREFILL))
        if THREADS > 1:  # These do not depend on the threads, and take less time with more.
            rows = [[name, f"{perplexity(x, ids):.2f}", peak_memory(x, folder)] for name, x in models.items()]
            print_table(["", f"perplexity of {PASSAGES * PASSAGE:,} tokens", "peak MB"], rows)
            del models
            cold, cached = with_empty_cache(*[COMPILE.format(model=path)] * 2)
            print_table(["compiling", "seconds", "peak MB"], [["cold", *cold], ["cached", *cached]])
