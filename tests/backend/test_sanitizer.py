import subprocess
import sys

import pytest
import sanitizing

OVERRUN = """
import sys; sys.path.insert(0, "tests")
import numpy as np, sanitizing
from tvmlite import relay, te
sanitizing.allocate_buffers_apart()
from tvmlite.tir import _bounds
_bounds._is_inside = lambda *_: True  # A proof that is wrong, so the read gets no check.
shift = relay.op.define("shift", lambda x: te.compute(x.shape, lambda i: te.if_then_else(i > 0, x[i + 1], 0)))
relay.build(shift(-relay.var("x", shape=(5,)))).run(np.ones(5, "float32"))
"""
# A split that forgets its remainder.
UNGUARDED_SPLIT = """
import sys; sys.path.insert(0, "tests")
import random_schedules
from tvmlite.tir._scheduling import _loops
_loops._limited = lambda body, slack: body
random_schedules.main()
"""
pytestmark = pytest.mark.skipif(not sanitizing.IS_ON, reason="for make sanitize")


def report_of(*command):
    return subprocess.run([sys.executable, "-c", *command], capture_output=True, text=True).stderr


def test_a_read_one_past_an_intermediate_buffer_is_seen():
    assert "heap-buffer-overflow" in report_of(OVERRUN)


def test_a_schedule_that_runs_past_its_buffers_is_seen():
    assert "-buffer-overflow" in report_of(UNGUARDED_SPLIT, "--compile", "--count", "8")
