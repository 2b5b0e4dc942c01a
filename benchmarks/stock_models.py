"""The models that are measured: each an ONNX file, inputs for it, and its torch module if it has one."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download

from benchmarks.workloads import tokens
from tests.onnx_models import MINILM, minilm_path, mobilenet_v2_with_random_weights

EXPORTS = Path(__file__).parent.parent / "build" / "models"


@dataclasses.dataclass
class Model:
    path: str
    #: The inputs, by the name of the case.
    cases: dict
    module: Callable | None = None
    is_quantised: bool = False


class FirstOutput(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model.eval(), list(names)

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs)), return_dict=False)[0]


def _exported(name, label, load, inputs):
    """torch's own export, with a symbolic batch and length. It is made once."""
    path = EXPORTS / f"{name}.onnx"
    if not path.exists():
        EXPORTS.mkdir(parents=True, exist_ok=True)
        # The exporter would take a batch of 1 for a constant.
        pairs = tuple(torch.from_numpy(array.repeat(2, axis=0)) for array in inputs.values())
        axes = tuple({0: "batch", 1: "seq"} if each.ndim == 2 else {0: "batch"} for each in pairs)
        module = FirstOutput(load(), inputs).eval()
        torch.onnx.export(
            module, pairs, path, input_names=list(inputs), dynamic_shapes=(axes,), verbose=False
        )
    return Model(str(path), {label: inputs}, lambda: FirstOutput(load(), inputs))


def _normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def minilm():
    cases = {f"MiniLM {b}x{n}": tokens(b, n) for b, n in ((1, 16), (1, 128), (8, 128))}
    repository = "sentence-transformers/all-MiniLM-L6-v2"
    return Model(
        minilm_path(),
        cases,
        lambda: FirstOutput(transformers.AutoModel.from_pretrained(repository), tokens(1, 1)),
    )


def quantised_minilm():
    path = hf_hub_download(MINILM, "onnx/model_quantized.onnx")
    return Model(path, {"MiniLM, quantised, 1x128": tokens(1, 128)}, is_quantised=True)


def distilbert():
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    inputs = {name: array for name, array in tokens(1, 128).items() if name != "token_type_ids"}
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    return _exported("sst2", "DistilBERT SST-2 1x128", lambda: load(repository), inputs)


def whisper():
    def load():
        return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder

    return _exported(
        "whisper_encoder", "whisper-tiny's encoder", load, {"input_features": _normal(1, 80, 3000)}
    )


def resnet():
    def load():
        return transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")

    return _exported("resnet50", "ResNet-50", load, {"pixel_values": _normal(1, 3, 224, 224)})


def mobilenet():
    EXPORTS.mkdir(parents=True, exist_ok=True)
    onnx.save(model := mobilenet_v2_with_random_weights(), path := str(EXPORTS / "mobilenet_v2.onnx"))
    return Model(path, {"MobileNetV2": {model.graph.input[0].name: _normal(1, 3, 224, 224)}})


STOCK_MODELS = (minilm, quantised_minilm, distilbert, whisper, resnet, mobilenet)
