"""`tvmlite ops` and `tvmlite passes`: what is registered."""

import argparse
import inspect
from typing import Any

from tvmlite._messages import format_table
from tvmlite.cli._ops_page import PAGE_HEAD
from tvmlite.ir._op import REQUIRED, Op
from tvmlite.ir.transform import list_passes


def add_commands(subparsers: Any) -> None:
    ops = subparsers.add_parser("ops", help="list the ops")
    ops.add_argument("--markdown", action="store_true", help="print the page docs/ops.md")
    ops.set_defaults(handler=_ops)
    subparsers.add_parser("passes", help="list the passes").set_defaults(handler=_passes)


def _signature(op: Op) -> str:
    attrs = [n if v is REQUIRED else f"{n}={v!r}" for n, v in (op.attr_defaults or {}).items()]
    return f"{op.name}({', '.join([*(argument.name for argument in op.arguments), *attrs])})"


def _summary(description: str) -> str:
    return " ".join(description.partition("\n\n")[0].split())


def _ops(arguments: argparse.Namespace) -> None:
    ops = [Op.get(name) for name in Op.list_op_names()]
    if not arguments.markdown:
        rows = [(op.name, op.pattern.name.lower(), _summary(op.description)) for op in ops]
        print(format_table([("OP", "KIND", "DESCRIPTION"), *rows]))
        return
    print(f"{PAGE_HEAD}\n| Op | Kind | Support level | Description |\n|---|---|---|---|")
    for op in ops:
        description = " ".join(op.description.split()).replace("|", "\\|").replace("*", "\\*")
        print(f"| `{_signature(op)}` | {op.pattern.name.lower()} | {op.support_level} | {description} |")


def _passes(_: argparse.Namespace) -> None:
    rows = [("PASS", "LEVEL", "REQUIRES", "DESCRIPTION")]
    for name, factory in list_passes().items():
        info, description = factory().info, _summary(inspect.getdoc(factory) or "")
        rows.append((name, str(info.opt_level), ",".join(info.required) or "-", description))
    print(format_table(rows))
