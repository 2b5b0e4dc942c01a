"""Options that mean the same in every command that has them."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tvmlite.ir.transform import PassContext
from tvmlite.mathlib._intrinsics import MATH, MATH_CHOICES
from tvmlite.passes._quantize_weights import WEIGHT_DTYPE, WEIGHT_DTYPES


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


_PASS_NAMES: dict[str, Any] = {"type": _names, "action": "extend", "default": [], "metavar": "A,B"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "--shape": {"action": "append", "default": [], "metavar": "NAME=1x128", "help": "fix an input's shape"},
    "--fast-math": {"action": "store_true", "help": "use the fast forms of exp, log, tanh and their kin"},
    "--math": {"choices": MATH_CHOICES, "help": "libm: take the exact functions from the C library"},
    "--rtol": {"type": float, "metavar": "R", "help": "fast math: the cheapest within this relative error"},
    "--atol": {
        "type": float,
        "metavar": "A",
        "help": "fast math: fit whole expressions within A + R |value|",
    },
    "--weights": {"choices": WEIGHT_DTYPES, "help": "round large weights to these integers, with scales"},
    "--tuned": {"type": Path, "metavar": "TUNED.json", "help": "use the schedules that `tvmlite tune` found"},
    "--opt-level": {"type": int, "metavar": "N", "help": "skip passes above it (default: %(default)s)"},
    "--passes": {**_PASS_NAMES, "help": "the passes to run; `tvmlite passes` lists them"},
    "--required-pass": {**_PASS_NAMES, "help": "run these of the passes whatever their level"},
    "--disabled-pass": {**_PASS_NAMES, "help": "skip these of the passes"},
}


def add_options(parser: argparse.ArgumentParser, *flags: str, opt_level: int = 3) -> None:
    for flag in flags:
        parser.add_argument(flag, **_OPTIONS[flag])
    parser.set_defaults(opt_level=opt_level, required_pass=[], disabled_pass=[], fast_math=False, rtol=None)
    parser.set_defaults(math=None, atol=None, weights=None)


def math_config(arguments: argparse.Namespace) -> dict[str, Any]:
    return {MATH: arguments.math} if arguments.math else {}


def pass_context(arguments: argparse.Namespace, instruments: Sequence[Any] = ()) -> PassContext:
    tolerances = {"relay.FastMath.rtol": arguments.rtol, "relay.FastMath.atol": arguments.atol}
    config = {key: value for key, value in tolerances.items() if value is not None}
    required = arguments.required_pass + (["FastMath"] if arguments.fast_math or config else [])
    config |= math_config(arguments)
    config |= {WEIGHT_DTYPE: arguments.weights} if arguments.weights else {}
    return PassContext(arguments.opt_level, required, arguments.disabled_pass, instruments, config)
