import subprocess
import sys

import pytest
import sanitizing

OVERRUN = """
import sys; sys.path.insert(0, "tests")
import numpy as np, sanitizing
from tvmlite import relay, te
sanitizing.allocate_buffers_apart()
# The compiler leaves a guarded read to its author.
shift = relay.op.define("shift", lambda x: te.compute(x.shape, lambda i: te.if_then_else(i > 0, x[i + 1], 0)))
relay.build(shift(-relay.var("x", shape=(5,)))).run(np.ones(5, "float32"))
"""


@pytest.mark.skipif(not sanitizing.IS_ON, reason="for make sanitize")
def test_a_read_one_past_an_intermediate_buffer_is_seen():
    result = subprocess.run([sys.executable, "-c", OVERRUN], capture_output=True, text=True)
    assert "heap-buffer-overflow" in result.stderr
