"""`relay.explain`, `tvmlite explain`, and the page in a real browser."""

import contextlib
import os
import shutil

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te
from tvmlite.cli import main
from tvmlite.ir._html import highlighted

ODD_NAME = '</script><img src=x onerror="document.title=1">$x &amp; \u00e9'
DOUBLE = """
from tvm.script import tir as T

@T.prim_func
def double(a: T.handle, b: T.handle):
    n = T.int64()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i in range(n):
        B[i] = A[i] * 2
"""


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
        exact, fast, fast_softmax, softmax = relay.explain(outputs, measure=False).kernels
    assert (exact.status, fast.status, fast_softmax.status) == ("scalar", "vectorised", "vectorised")
    assert softmax.status == "partly vectorised"
    assert "tanhf" in exact.inner_loops[0].remark
    assert "for " in fast.source.split("\n")[fast.inner_loops[0].line - 1]

    if compiler == "gcc":  # The verdict is the compiler's, not a guess from the source.
        monkeypatch.setenv("CFLAGS", "-fno-tree-vectorize")
        assert relay.explain(relay.fast_tanh(x), measure=False).kernels[0].status != "vectorised"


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
    assert "0 ops" not in report.summary and "0 kernels" in relay.explain(x).html()
    report = relay.explain(tvm.relax.call_dps_packed("explained.in_python", [-x], x.checked_type))
    assert report.passes and "calls Python (explained.in_python)" in str(report)


def test_a_target_in_the_place_of_params():
    with pytest.raises(tvm.TVMError, match="params is a dict of arrays by name, not a str"):
        relay.explain(layers(1), "llvm")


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


def test_the_names_in_loops_are_escaped():
    x = te.placeholder((te.var(ODD_NAME),), name=ODD_NAME)
    function = te.create_prim_func([x, te.compute(x.shape, lambda i: x[i] * 2, name=ODD_NAME)])
    page = relay.explain(function.with_attr("global_symbol", ODD_NAME), compile=False).html()
    assert "<img" not in page and "&lt;img" in page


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


def test_the_command_takes_tvmscript(tmp_path, capsys):
    script, inputs = tmp_path / "double.py", tmp_path / "in.npz"
    script.write_text(DOUBLE)
    np.savez(inputs, A=np.ones(50, "float32"))
    assert main(["explain", str(script), "--no-compile", "-i", str(inputs)]) == 0
    output = capsys.readouterr().out
    assert "Kernel double" in output and "n = 50" in output and "50 FLOP on 400 B" in output
    for command, message in [
        (["explain", str(script), "--shape", "A=4"], "--inputs"),
        (["explain", str(script), "-i", str(inputs), "-o", str(inputs)], "is an input"),
        (["run", str(script)], "is TVMScript"),
    ]:
        assert main(command) == 1 and message in capsys.readouterr().err


def test_a_page_grows_no_faster_than_its_graph():
    def size(depth):
        """Each value on the way down is used again on the way up, as in a gradient."""
        values = [relay.var("x", shape=(4,))]
        for _ in range(depth):
            values.append(relay.sin(values[-1]))
        with relay.build_config(opt_level=0):
            return len(relay.explain(sum(values[-2::-1], values[-1]), compile=False).html())

    small, medium, large = map(size, (20, 60, 100))
    assert large - medium < 1.1 * (medium - small)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("no Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextlib.contextmanager
def opened(browser, report, path):
    report.save(path, title=ODD_NAME)
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    yield page
    assert len(requests) == 1 and not errors and page.locator("img").count() == 0


def test_the_page_in_a_browser(browser, tmp_path):
    with relay.build_config(required_pass=["FastMath"]):
        report = relay.explain(layers(150, ODD_NAME), compile=False)
    with opened(browser, report, tmp_path / "report.html") as page:
        assert page.inner_text("h1") == ODD_NAME == page.get_attribute(".port", "data-name")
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
        page.wait_for_selector(".chosen")
        assert page.locator(".chosen").count() == 150
        assert page.inner_text("#about").startswith("Group 300: fused_nn_fast_softmax")
        assert page.get_attribute("#kernels details[open]", "id") == "kernel1"


def test_packed_parts_and_charts_in_a_browser(browser, tmp_path, monkeypatch):
    from playwright.sync_api import expect

    monkeypatch.setattr("tvmlite.explain._page._MOST_PLAIN", 0)
    monkeypatch.setattr("tvmlite.explain._report._add_remarks", lambda *_: None)
    x = y = relay.var(ODD_NAME, shape=(4, 32))
    for _ in range(100):
        y = relay.sum(y, axis=0) + x
    report = relay.explain(y)
    with opened(browser, report, tmp_path / "report.html") as page:
        expect(page.locator(".port").first).to_have_attribute("data-name", ODD_NAME)
        assert page.locator(".op").count() < 200, "what is out of view is left packed"
        page.fill("#find", "sum")
        expect(page.locator("#count")).to_have_text("1/100")

        page.click("[value=fusion]")
        page.click("#fusion [data-group='3']")
        expect(page.locator("#about")).to_contain_text(report.groups[2].why)

        page.click("[value=memory]")
        expect(page.locator("#lifetimes rect")).to_have_count(len(report.memory.buffers))
        page.click("[value=time]")
        expect(page.locator("#roofline circle")).to_have_count(len(report.kernels))
        page.locator(".figures[data-open=kernel0]").click()
        expect(page.locator("#kernels details[open]")).to_contain_text("sch.split(")
        page.click("[value=module]")
        expect(page.locator("#module")).to_contain_text("<img src=x")


@pytest.mark.thorough
def test_the_names_in_loops_stay_text(browser, tmp_path):
    x = te.placeholder((te.var(ODD_NAME),), name=ODD_NAME)
    function = te.create_prim_func([x, te.compute(x.shape, lambda i: x[i] * 2, name=ODD_NAME)])
    report = relay.explain(function.with_attr("global_symbol", ODD_NAME))
    with opened(browser, report, tmp_path / "report.html") as page:
        assert page.inner_text(".kernel b") == ODD_NAME and not page.is_visible("#find")
        assert "cdef void" in page.inner_text("#kernels")
        assert ODD_NAME in page.text_content("#roofline title")
