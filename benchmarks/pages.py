"""How large the pages of `relay.explain` are, and how long Chromium takes to open them."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measure import print_table
from tutorials import llama
from tvmlite import relay

NODES, ROUNDS = 10_000, 5
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def chain():
    x = y = relay.var("x", shape=(4, 32))
    for _ in range(NODES // 2):
        y = x - relay.negative(y)
    return relay.explain(y)


def layers():
    y, weight = relay.var("x", shape=(4, 32)), relay.var("w", shape=(32, 32))
    for _ in range(NODES // 4):
        y = relay.nn.softmax(relay.tanh(relay.nn.dense(y, weight)) + y)
    return relay.explain(y)


def smollm2():
    mod, params = relay.frontend.from_onnx(llama.to_onnx(*llama.read(llama.download())))
    inputs = {"input_ids": [[1]], "past.0.key": np.zeros((1, 3, 128, 64), "float32")}
    return relay.explain(mod, params, inputs=inputs)


def seconds_to_open(browser, path):
    """Until the first frame is drawn: by the clock, and in the CPU time of the page's thread."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(DRAWN)
    elapsed = time.perf_counter() - start
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    page.close()
    return elapsed, metrics["TaskDuration"]


def rows(chromium, folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for explained in (smollm2, chain, layers):
            with relay.build_config(opt_level=3):
                report = explained()
            report.save(path := Path(folder, f"{explained.__name__}.html"))
            counts = sum(len(group.ops) for group in report.groups), len(report.groups)
            times = zip(*(seconds_to_open(browser, path) for _ in range(ROUNDS)))
            yield [
                path.stem,
                *map("{:,}".format, counts),
                path.stat().st_size / 1e6,
                *map(statistics.median, times),
            ]


def main():
    if not (chromium := shutil.which("chromium")):
        print("Skipped: it needs Chromium.")
        return
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Graph", "ops", "groups", "MB", "to open, s", "CPU s"], list(rows(chromium, folder)))
