"""A slice of random_text.py, and each format as editors save it."""

import json
import random

import pytest
import random_text
import random_text_samples as samples

from tvmlite.ir import assert_structural_equal

AS_SAVED = {
    "byte order mark": lambda text: "\ufeff" + text.lstrip("\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t").replace("x, ", "x,\t"),
    "no final newline": str.rstrip,
    "blank lines and spaces": lambda text: text.replace("\n", "  \n\n") + "\n \n",
}


@pytest.mark.parametrize("name", random_text.FORMATS)
def test_damaged_text_is_read_or_refused_clearly(name):
    outcomes = {
        kind.outcome(text) for kind, text in (random_text.damaged(name, seed) for seed in range(100, 130))
    }
    assert outcomes == {"read", "refused"}


def test_a_failure_shrinks():
    class Fragile(random_text.Relay):
        def read(self, text):
            return {}["fault"] if "floordiv(" in text else super().read(text)

    assert random_text.shrunk(Fragile(), samples.RELAY) == "floordiv("


@pytest.mark.parametrize("habit", AS_SAVED)
def test_how_a_file_is_saved_makes_no_difference(habit):
    saved = AS_SAVED[habit]
    for name, text in {"relay": samples.RELAY, "loops": samples.LOOPS, "relax": samples.RELAX}.items():
        read = random_text.FORMATS[name].read
        assert_structural_equal(read(saved(text)), read(text))
    read, text = random_text.Formula().read, "max(x, 0)  # A remark.\n    + 2**-x\n"
    assert read(saved(text)) == read(text)
    trace = random_text.TraceJson()
    text = json.dumps(json.loads(trace.sample(random.Random(0))), indent=4) + "\n"
    for stored in (saved(text), saved(text).encode()):
        assert_structural_equal(trace.read(stored).mod, trace.read(text).mod)
