"""`relay.explain`, `tvmlite explain`, and the page in a real browser."""

import os
import shutil

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay
from tvmlite.cli import main
from tvmlite.ir._html import highlighted

ODD_NAME = '</script><img src=x onerror="document.title=1">$x &amp; \u00e9'


def layers(count, name="x"):
    y = relay.var(name, shape=(4, 32))
    for _ in range(count):
        y = relay.nn.softmax(relay.tanh(relay.nn.dense(y, relay.const(np.ones((32, 32))))) + y)
    return tvm.IRModule.from_expr(y)


def decisions(report):
    return [(each.name, each.ran, each.rule) for each in report.passes]


def test_each_rule_is_reported():
    @tvm.instrument.pass_instrument
    class Veto:
        entered = 0

        def enter_pass_ctx(self):
            self.entered += 1

        def should_run(self, mod, info):
            return info.name != "SimplifyExpr"

    with relay.PassContext(2, ["FastMath"], ["FoldConstant"], [veto := Veto()]) as context:
        report = relay.explain(layers(1), compile=False)
        assert context.instruments == [veto] and veto.entered == 1
    found = decisions(report)
    assert found[0] == ("InferType", True, "always") and found[-1] == ("FuseOps", True, "level")
    assert ("EliminateCommonSubexpr", False, "level") in found
    assert ("FoldConstant", False, "disabled") in found
    assert [each for each in found if each[0] == "SimplifyExpr"] == [("SimplifyExpr", False, "instrument")]
    assert found[found.index(("FastMath", True, "required")) - 1] == ("InferType", True, "prerequisite")
    assert {each.name: each.depth for each in report.passes}["ForwardFoldScaleAxis"] == 1
    assert "level 3 > opt_level 2" in str(report)


def test_a_diff_leaves_out_lines_that_were_only_renumbered():
    x = relay.var("x", shape=(4,))
    y = x + relay.var("w", shape=(4,)) * 2.0
    for _ in range(20):
        y = relay.sin(y)
    report = relay.explain(y, {"w": np.ones(4, "float32")}, compile=False)
    folding = next(each for each in report.passes if each.name == "FoldConstant")
    assert folding.change == "+1 -2" and "multiply" in "".join(folding.diff)


@pytest.mark.parametrize(
    "disabled, ops", [([], [["exp", "negative"]]), (["FuseOps"], [["exp"], ["negative"]])]
)
def test_groups_and_kernels_are_those_of_the_build(disabled, ops, monkeypatch):
    y = -relay.exp(relay.var("x", shape=(64,)))
    mod = tvm.IRModule.from_expr(relay.Tuple([y, relay.reshape(y, (8, 8))]))
    built = []
    monkeypatch.setattr(tvm.runtime._native, "compile_code", lambda code: built.append(code.source) or 1 / 0)
    with relay.build_config(disabled_pass=disabled):
        report = relay.explain(mod, compile=False)
        with pytest.raises(ZeroDivisionError):
            relay.build(mod)
    assert [group.ops for group in report.groups] == [*ops, ["reshape"]]
    assert [group.kernel for group in report.groups] == [*report.kernels, None]
    assert built[0].endswith("\n\n\n".join(kernel.source for kernel in report.kernels) + "\n")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_compilers_remarks_reach_the_right_kernels(compiler, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    monkeypatch.setenv("CC", compiler)
    x = relay.var("x", shape=("n", 256))
    outputs = relay.Tuple([relay.tanh(x), relay.fast_tanh(x), relay.nn.fast_softmax(x), relay.nn.softmax(x)])
    with relay.build_config(config={"tvmlite.math": "libm"}):
        exact, fast, fast_softmax, softmax = relay.explain(outputs).kernels
    assert (exact.status, fast.status, fast_softmax.status) == ("scalar", "vectorised", "vectorised")
    assert softmax.status == "partly vectorised"
    assert "tanhf" in exact.inner_loops[0].remark
    assert "for " in fast.source.split("\n")[fast.inner_loops[0].line - 1]

    if compiler == "gcc":  # The verdict is the compiler's, not a guess from the source.
        monkeypatch.setenv("CFLAGS", "-fno-tree-vectorize")
        assert relay.explain(relay.fast_tanh(x)).kernels[0].status != "vectorised"


def test_without_a_compiler_the_rest_is_still_shown(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    report = relay.explain(layers(1))
    assert {kernel.status for kernel in report.kernels} == {"unknown"}
    assert "no C compiler found" in str(report) and "cdef void" in str(report)


def test_programs_without_kernels():
    x, flag = relay.var("x", shape=(4,)), relay.var("flag", "bool")
    report = relay.explain(relay.If(flag, x, -x))
    assert report.passes and not report.kernels
    assert "cannot be compiled" in str(report) and "cannot be compiled" in report.html()
    assert "0 kernels" in relay.explain(x).html()


def test_a_group_that_only_lends_its_shape_is_not_run():
    x, y = relay.var("x", shape=(4,)), relay.var("y", shape=(2, 2))
    with relay.build_config(opt_level=0, disabled_pass=["SimplifyExpr"]):
        report = relay.explain(relay.sin(relay.reshape_like(x, relay.exp(y))), compile=False)
    assert [group.ops for group in report.groups] == [["reshape_like"], ["sin"]]
    assert 'data-name="sin"' in report.html()


def test_notebook_forms_escape_names():
    for text in (
        highlighted(str(layers(1, ODD_NAME))),
        relay.explain(layers(1, ODD_NAME), compile=False)._repr_html_(),
    ):
        assert "<img" not in text and "&lt;" in text


def test_the_command(tmp_path, capsys):
    model, page = tmp_path / "model.relay", tmp_path / "report.html"
    model.write_text("def @main(%x: Tensor[(n), float32]) { exp(%x) }")
    command = ["explain", str(model), "--no-compile"]
    assert (
        main([*command, "--rtol", "1e-3", "--disabled-pass", "Legalize,FoldConstant", "--shape", "x=77"]) == 0
    )
    output = capsys.readouterr().out
    assert "Kernel fused_fast_exp" in output and "in disabled_pass" in output and "(77)" in output
    assert main([*command, "-o", str(page)]) == 0
    assert "fused_exp" in page.read_text()
    assert main([*command, "-o", str(model)]) == 1
    assert model.read_text().startswith("def @main")


def test_the_page_in_a_browser(tmp_path):
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("no Chromium")
    from playwright.sync_api import sync_playwright

    with relay.build_config(required_pass=["FastMath"]):
        report = relay.explain(layers(150, ODD_NAME), compile=False)
    report.save(tmp_path / "report.html", title=ODD_NAME)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri())

        assert page.inner_text("h1") == ODD_NAME == page.get_attribute(".port", "data-name")
        assert page.locator("img").count() == 0
        assert page.locator(".op").count() == sum(len(group.ops) for group in report.groups) >= 600
        boxes = page.eval_on_selector_all(".op", "ops => ops.map(op => op.getBoundingClientRect().toJSON())")
        left, right, top, bottom = (
            np.array([box[side] for box in boxes]) for side in ("left", "right", "top", "bottom")
        )
        before = (right[:, None] <= left) | (bottom[:, None] <= top)
        assert (before | before.T | np.eye(len(boxes), dtype=bool)).all(), "ops overlap"
        fills = page.eval_on_selector_all(".group > rect", "all => all.map(x => getComputedStyle(x).fill)")
        assert len(set(fills)) == len(report.kernels) > 1

        page.locator("summary", has_text="FastMath").click()
        assert page.locator(".added:visible", has_text="fast_tanh").count() == 150
        page.fill("#find", "softmax")
        page.press("#find", "Shift+Enter")
        assert page.inner_text("#count") == "150/150"
        assert 0 < page.locator(".current").bounding_box()["y"] < page.viewport_size["height"]
        page.click(".current")
        assert "fast_softmax_f32(" in page.inner_text("#kernels details[open]")
        assert page.locator(".chosen").count() == 150
    assert len(requests) == 1 and not errors
