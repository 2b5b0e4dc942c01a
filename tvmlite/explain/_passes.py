"""Recording what the pass manager decides, and what each pass changes."""

import contextlib
import copy
import difflib
import functools
import itertools
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tvmlite.ir._module import IRModule
from tvmlite.ir._printer import program_text
from tvmlite.ir.instrument import PassInstrument
from tvmlite.ir.transform import PassContext, PassInfo

_NUMBERING = re.compile(r"%\d+|(?<=Constant\])\[\d+\]")
_TOKEN = re.compile(rf"{_NUMBERING.pattern}|.")
_RULES = {
    "always": "always runs",
    "required": "in required_pass",
    "disabled": "in disabled_pass",
    "prerequisite": "prerequisite",
    "instrument": "vetoed by an instrument",
}


@dataclass(eq=False)
class PassRecord:
    name: str
    ran: bool
    rule: str  # "level", or a key of _RULES.
    reason: str
    depth: int = 0  # How many inner pipelines hold it.
    seconds: float = 0.0
    before: IRModule | None = field(default=None, repr=False)
    after: IRModule | None = field(default=None, repr=False)

    @functools.cached_property
    def diff(self) -> list[str]:
        """The changed lines of the printed IR, marked + and -, among a few of their neighbours."""
        if self.before is None or self.after is None or self.before.items() == self.after.items():
            return []
        old, new = (program_text(mod, show_types=False).split("\n") for mod in (self.before, self.after))
        # Removing one line renumbers all that follow, so numbers count only if nothing else has changed.
        keys = [[_NUMBERING.sub("", line) for line in side] for side in (old, new)]
        left, right = (old, new) if keys[0] == keys[1] else keys
        lines = []
        # The exact match is quadratic on repetitive text.
        for hunk in difflib.SequenceMatcher(None, left, right, len(new) > 3000).get_grouped_opcodes(1):
            lines.append(f"@ line {hunk[0][3] + 1}")
            for tag, old_start, old_stop, start, stop in hunk:
                lines += ["-" + line for line in old[old_start:old_stop] if tag != "equal"]
                lines += [(" " if tag == "equal" else "+") + line for line in new[start:stop]]
        return lines

    @property
    def change(self) -> str:
        added, removed = (sum(line[0] == sign for line in self.diff) for sign in "+-")
        return f"+{added} -{removed}" if self.diff else "no change" if self.ran else ""


def first_difference(diff: Sequence[str], number: int) -> int:
    """The column where a line of a diff parts from the likest line of the other sign in its block, or 0."""
    line = diff[number]
    sides = (reversed(diff[:number]), diff[number:])
    block = (x for side in sides for x in itertools.takewhile(lambda x: x.startswith(("+", "-")), side))
    return max((_parting(line, other) for other in block if {line[0], other[0]} == {"+", "-"}), default=0)


def _parting(line: str, other: str) -> int:
    """As in the diff itself, the numbers of values count only if nothing else differs."""
    renumbered = 0
    for ours, theirs in itertools.zip_longest(_TOKEN.finditer(line, 1), _TOKEN.finditer(other, 1)):
        if ours is None or theirs is None:
            return ours.start() if ours else len(line)
        if ours[0] != theirs[0]:
            if min(len(ours[0]), len(theirs[0])) == 1:  # Only a number is a token of several characters.
                return ours.start()
            renumbered = renumbered or ours.start()
    return renumbered


class _Recorder(PassInstrument):
    def __init__(self, opt_level: int) -> None:
        self.opt_level = opt_level
        self.records: list[PassRecord] = []
        self.announced: PassRecord | None = None
        self.running: list[tuple[PassRecord | None, float]] = []

    def on_decision(self, info: PassInfo, runs: bool, rule: str) -> None:
        if rule == "instrument" and self.announced:
            self.records.pop()
        elif rule == "instrument" and self.running:
            return  # A pass inside another pass.
        if self.running and self.running[0][0] in self.records[-1:]:
            # The outermost pass is the pipeline itself, whose members speak for it.
            self.records.pop()
            self.running[0] = (None, 0.0)
        reason = (
            _RULES.get(rule) or f"level {info.opt_level} {'<=' if runs else '>'} opt_level {self.opt_level}"
        )
        depth = sum(record is not None for record, _ in self.running)
        self.records.append(PassRecord(info.name, runs, rule, reason, depth))
        self.announced = self.records[-1] if runs else None

    def run_before_pass(self, mod: IRModule, info: PassInfo) -> None:
        if not self.running and not self.announced:
            self.on_decision(info, True, "always")
        # A pass that was not announced is a step of another, such as the InferType that ends a function pass.
        record, self.announced = self.announced, None
        if record:
            record.before = IRModule(mod.functions)
        self.running.append((record, time.perf_counter()))

    def run_after_pass(self, mod: IRModule, info: PassInfo) -> None:
        record, start = self.running.pop()
        if record:
            record.seconds, record.after = time.perf_counter() - start, IRModule(mod.functions)


@contextlib.contextmanager
def recording(*listeners: PassInstrument) -> Iterator[list[PassRecord]]:
    """The current context, with more instruments. The caller's own are not entered a second time."""
    outer = PassContext.current()
    inner, recorder = copy.copy(outer), _Recorder(outer.opt_level)
    inner.instruments = []
    with inner:
        inner.instruments = [*outer.instruments, recorder, *listeners]
        try:
            yield recorder.records
        finally:
            inner.instruments = []
