"""The backend and `from_pytorch`, against torch's eager mode. In one file, to load Dynamo once."""

import copy
import io
import logging
import weakref

import numpy as np
import pytest
import torch
from test_docs import ROOT, examples
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from tvmlite import relay, runtime
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.relay.frontend import from_pytorch

BUILD = "tvmlite.frontend._torch._backend.build"

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _inference(monkeypatch):
    # With one of pytest's handlers on this log, torch prints every graph for it.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "addHandler", lambda _: None)
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def builds(monkeypatch):
    """Each module that the backend builds."""
    made = []
    monkeypatch.setattr(BUILD, lambda *a, **k: made.append(relay.build(*a, **k)) or made[-1])
    return made


def compiled(model, **settings):
    return torch.compile(model, backend="tvmlite", **settings)


def interpreted(mod, *inputs, **params):
    result = relay.create_executor("debug", mod).evaluate()(*(x.numpy() for x in inputs), **params)
    return [torch.tensor(x.numpy()) for x in (result if isinstance(result, tuple | list) else [result])]


class Calls(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, *inputs):
        return self.function(*inputs, *self.parts)


def test_the_examples_in_the_docs():
    exec("\n".join(examples(ROOT / "docs/pytorch.md")), {})


def test_one_build_serves_every_size(builds):
    def function(x, n):
        return torch.tanh(x[1:] * n) / x.shape[0] ** 0.5, x.shape[0] + n

    model = compiled(function, dynamic=True, options={"fast_math": True})
    for x, n in [(torch.randn(5), 3), (torch.randn(9), 20)]:
        assert_close(model(x, n), function(x, n))
    assert len(builds) == 1
    assert "fast_tanh" in builds[0].get_source()


CHANGES = {
    "in place": lambda m: m.weight.mul_(2),
    "data": lambda m: m.weight.data[3].zero_(),
    "new data": lambda m: setattr(m.weight, "data", torch.randn(16, 4)),
    "numpy": lambda m: m.weight.detach().numpy().fill(2),
    "dlpack": lambda m: np.from_dlpack(m.bias.detach()).fill(3),
    "storage": lambda m: m.weight.untyped_storage().fill_(0),
    "state": lambda m: m.load_state_dict(nn.Linear(4, 16).state_dict()),
    "parameter": lambda m: setattr(m, "weight", nn.Parameter(torch.randn(16, 4))),
    "shared memory": lambda m: m.share_memory().weight.data.add_(1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_never_stale(change, builds):
    layer, x = nn.Linear(4, 16), torch.randn(2, 4)
    model = compiled(layer)
    before = model(x)
    assert len(builds[0].input_types) == 1  # Both weights are constants.
    CHANGES[change](layer)
    assert not torch.equal(layer(x), before)
    assert_close(model(x), layer(x))


@pytest.mark.parametrize("view_of", [lambda w: w.numpy(), np.from_dlpack, lambda w: np.from_dlpack(w.data)])
def test_a_view_that_is_older_than_the_build(view_of):
    layer, x = nn.Linear(4, 16).requires_grad_(False), torch.randn(2, 4)
    view, model = view_of(layer.weight), compiled(layer)
    for _ in range(3):
        assert_close(model(x), layer(x))
        view += 1


def test_builds_are_few_and_weights_settle(builds):
    layer, x = nn.Linear(4, 16), torch.randn(2, 4)
    twin = copy.deepcopy(layer)
    model, other = compiled(layer), compiled(twin)
    for _ in range(3):
        model(x), other(x)
        torch.save(layer.state_dict(), io.BytesIO())  # It clears the mark, but changes nothing.
    assert len(builds) == 2
    for _ in range(30):
        layer.weight.data += 1
        assert_close([model(x), other(x)], [layer(x), twin(x)])
    assert len(builds) <= 4
    assert len(builds[-1].input_types) == 2
    for _ in range(20):
        assert_close(model(x), layer(x))
    assert len(builds[-1].input_types) == 1


def test_a_build_goes_with_its_weights(builds):
    layer = nn.Linear(4, 16)
    compiled(layer)(torch.randn(2, 4))
    build = weakref.ref(builds.pop())
    assert build()
    layer.weight.data = torch.zeros(16, 4)
    assert not build()


def test_graphs_that_share_a_weight_both_see_a_write():
    layer, x = nn.Linear(4, 16), torch.randn(2, 4)
    first, second = compiled(layer), compiled(lambda x: layer(x))
    for _ in range(2):
        assert_close([first(x), second(x)], [layer(x)] * 2)
        layer.weight.data += 1


def test_gradients_are_right_through_optimizer_steps():
    layer, x = nn.Linear(4, 16), torch.randn(2, 4)
    twin = copy.deepcopy(layer)
    for model in (compiled(layer), twin):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            with torch.enable_grad():
                model(x).square().sum().backward()
            optimizer.step()
    assert_close(layer.weight, twin.weight)


def test_mutation_aliases_and_graph_breaks():
    def function(x, total):
        total += x
        y = x.t() * 2
        row = y[0]
        torch._dynamo.graph_break()
        return y, row, x[1]

    model, x, total = compiled(function), torch.randn(2, 6)[:, ::2], torch.zeros(2, 3)
    y, row, part = model(x, total)
    assert_close(total, x)
    x *= -3
    model(x, total)
    assert_close([y, total], [x.t() * 2 / -3, x * 2 / 3])
    assert y.stride() == (x.t() * 2).stride()
    row.zero_(), part.zero_()
    assert not y[0].any() and not x[1].any()


def test_kernels_keep_to_torchs_threads(monkeypatch):
    seen, run = [], runtime.CompiledModule.run
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(runtime._threads, "_chosen", 2)
    monkeypatch.setattr(
        runtime.CompiledModule, "run", lambda *a: seen.append(runtime.num_threads()) or run(*a)
    )
    compiled(nn.Linear(4, 16))(torch.randn(2, 4))
    assert seen == [1]


@pytest.mark.parametrize(
    ("function", "device", "settings", "message"),
    [
        (lambda x: x.lgamma() + x.digamma(), "cpu", {}, "aten.digamma.default, aten.lgamma.default"),
        (lambda x: functional.dropout(x), "cpu", {}, r"model\.eval\(\)"),
        (lambda x: x + 1, "meta", {}, "tensors on meta are not supported"),
        (lambda x: x + 1, "cpu", {"options": {"fastmath": True}}, "Did you mean 'fast_math'"),
        (lambda x: x + 1, "cpu", {"mode": "max-autotune"}, "takes options="),
    ],
)
def test_refusals(function, device, settings, message):
    with pytest.raises(RuntimeError, match=message):
        compiled(function, **settings)(torch.ones(3, device=device))


def many_ops(x, index):
    written = x.clone()
    written[:, 1::2] = 7
    written[0] += 1
    written[:, index] = x[:, :3]
    written[x > 1] = 0
    query = x.reshape(1, 2, 2, 6)
    nothing_for_one = torch.tensor([[True, False], [False, False]])
    return [
        *(x + index[0], index / 2, index // -2, index % -3, (index > 1.5) + (index < 1), ~index, 2**x, x**3),
        *(x.clamp(min=0), x.round(), x.sign(), functional.gelu(x, approximate="tanh"), functional.elu(x)),
        *(x.sum(), (x > 0).sum(0), x.var(1), x.argmax(), *x.min(0), (x > 0).all(1), x.log_softmax(0)),
        *(x.cumsum(1), *x.topk(2), *x.sort(0), x.scatter_add(1, index[None], x)),
        *(x[-1], x[-9:3, 1::2], x[index, -index], x[:, index], x.gather(1, index[None]), *x.split(4, 1)),
        *(
            x.flip(0),
            x.repeat(2, 1, 2),
            x.tril(),
            functional.pad(x, (1, -2), value=3),
            torch.cat([x[0], index]),
        ),
        *(
            x.t().unfold(0, 3, 2),
            written,
            torch.arange(1, 2, 0.3),
            x.half() * 3,
            x @ x.t(),
            functional.layer_norm(x, (4, 6)),
        ),
        functional.scaled_dot_product_attention(query, query, query, nothing_for_one),
        functional.scaled_dot_product_attention(
            query, query[:, :1], query[:, 1:], is_causal=True, enable_gqa=True
        ),
    ]


def test_ops():
    inputs = torch.randn(4, 6), torch.tensor([3, 0, 2])
    mod, _ = from_pytorch(Calls(many_ops), inputs)
    assert_close(interpreted(mod, *inputs), many_ops(*inputs))
    with pytest.raises(IndexError):
        interpreted(from_pytorch(nn.Embedding(4, 2), inputs[1])[0], -inputs[1])


def test_a_cnn_by_names_and_shapes():
    pools = nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(2)
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, 1, (1, 2)),
        nn.BatchNorm2d(4),
        *pools,
        nn.GroupNorm(2, 4),
        nn.ConvTranspose2d(4, 2, 3, 2, 1, 1),
    )
    x, infos = torch.randn(1, 3, 12, 10), [("image", ("batch", 3, 12, 10))]
    model(x)  # Moves the statistics.
    mod, params = from_pytorch(model.eval(), infos, freeze_params=False)
    assert str(mod["main"].params[0].checked_type) == "Tensor[(batch, 3, 12, 10), float32]"
    assert "1.running_mean" in params
    expected = model(x)
    model[0].weight.zero_()
    assert_close(interpreted(mod, x, **params), [expected], atol=1e-4, rtol=1e-4)


def test_the_fast_paths_of_torch_nn(monkeypatch):
    def interpreter(function, params, tuned):
        evaluate = relay.create_executor("debug", relay.Module.from_expr(function), params=params).evaluate()
        return type("Interpreted", (), {"run": lambda *inputs: [x.numpy() for x in evaluate(*inputs)]})

    def function(x, padding, layer, attention):
        return layer(x, src_key_padding_mask=padding), attention(x, x, x, padding)

    monkeypatch.setattr(BUILD, interpreter)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = Calls(function, layer, nn.MultiheadAttention(8, 2, batch_first=True)).eval()
    inputs = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False, True, True]])
    assert_close(compiled(model, fullgraph=True)(*inputs), model(*inputs))


def test_an_exported_program_keeps_its_assumptions():
    model = Calls(lambda x: x + 1 if x.shape[0] > 4 and x.shape[0] % 2 == 0 else x)
    program = torch.export.export(model, (torch.ones(6),), dynamic_shapes=[({0: torch.export.Dim.DYNAMIC},)])
    mod, _ = from_pytorch(program, [("x", ("n",))])
    assert_close(interpreted(mod, torch.ones(8)), [torch.full([8], 2.0)])
    for size in (4, 7):
        with pytest.raises(InputError, match=f"n = {size}"):
            interpreted(mod, torch.ones(size))


def test_named_sizes_that_must_be_even():
    model = Calls(lambda x: x + x[::2, ::2].repeat(2, 2))
    mod, _ = from_pytorch(model, [("x", ("h", "w"))])
    x = torch.randn(6, 10)
    assert_close(interpreted(mod, x), [model(x)])
    with pytest.raises(InputError, match="at n = 16 or at n = 32"):
        from_pytorch(Calls(lambda x: x + torch.ones(3)), [("x", ("n",))])


def test_torchscript():
    model, x = nn.Sequential(nn.Linear(4, 3), nn.ReLU()).eval(), torch.randn(2, 4)
    mod, _ = from_pytorch(torch.jit.trace(model, x), [("input0", ((2, 4), "float32"))])
    assert_close(interpreted(mod, x), [model(x)])


def test_what_from_pytorch_refuses():
    with pytest.raises(UnsupportedError, match=r"running_mean.*model\.eval\(\)"):
        from_pytorch(nn.BatchNorm1d(2), torch.ones(3, 2))
    with pytest.raises(InputError, match="from_numpy"):
        from_pytorch(nn.ReLU(), torch.ones(2, 2).numpy())
    with pytest.raises(InputError, match="not int"):
        from_pytorch(nn.ReLU(), 5)
    with pytest.raises(InputError, match="needs example inputs"):
        from_pytorch(nn.ReLU())
    with pytest.raises(InputError, match="not str"):
        from_pytorch("model.pt", [])
