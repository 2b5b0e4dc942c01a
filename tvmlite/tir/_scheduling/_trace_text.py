"""Steps as lines of Python, and back. Reading evaluates nothing: it accepts just what printing writes."""

import ast
import itertools
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tvmlite._messages import without_middle
from tvmlite.arith import _dims
from tvmlite.arith._dims import Atom, Dim, Size
from tvmlite.errors import ParseError, TVMError
from tvmlite.tir._scheduling._state import BlockRV, LoopRV
from tvmlite.tir._scheduling._steps import Formula, Handles, Instruction, new_symbol

LONGEST_LINE = MOST_STEPS = 10_000
_LARGEST_NUMBER = 2**64
_MOST_FACTORS = 200  # In a size, once it is multiplied out.
_OPERATORS: Mapping[type, Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: _dims.floordiv,
    ast.Mod: operator.mod,
}


def lines_of(steps: Iterable[Instruction]) -> Iterator[str]:
    handles, symbols, numbers = Handles(), dict[Dim, str](), itertools.count()

    def enclosed(side: str) -> str:
        return side if side.isalnum() else f"({side})"

    def spell(atom: Atom, operand: Callable[[Size], str]) -> str:
        sides = [operand(side) for side in atom.operands]
        if atom.function == "floordiv":
            return f"({' // '.join(map(enclosed, sides))})"
        if atom.function:
            return f"te.{atom.function}({', '.join(sides)})"
        return symbols.get(atom.dim) or f"te.var({text(atom.name)})"

    def text(value: Any) -> str:
        match value:
            case BlockRV():
                return handles.get(value, None) or text(value._name)
            case LoopRV():
                return handles.get(value, None) or repr(value)
            case Dim():
                for atom in (each for each in _dims.atoms_in([value]) if each.function == "floordiv"):
                    if value == atom.operands[0] - atom.operands[1] * atom.dim:
                        return " % ".join(map(enclosed, map(text, atom.operands)))
                return _dims.format_size(value, spell)
            case Formula():
                symbols.update((variable, f"i{n}") for n, variable in enumerate(value.variables))
                return f"lambda {', '.join(map(text, value.variables))}: {text(value.result)}"
            case list():
                return f"[{', '.join(map(text, value))}]"
            case tuple():
                return f"({', '.join(map(text, value))}{',' * (len(value) == 1)})"
            case str() if not {'"', "'"} & set(value):
                return f'"{repr(str(value))[1:-1]}"'
            case float() if not math.isfinite(value):
                return f'float("{value}")'
        return repr(value)

    for step in steps:
        arguments = [*map(text, step.inputs), *(f"{key}={text(value)}" for key, value in step.attrs.items())]
        for result in step._results:
            if isinstance(result, Dim):
                symbols[result] = f"v{next(numbers)}"
            else:
                handles[result] = f"{'b' if isinstance(result, BlockRV) else 'l'}{next(numbers)}"
        names = ", ".join(map(text, step._results))
        comma = "," * (isinstance(step.outputs, list) and len(step.outputs) == 1)
        yield f"{names and f'{names}{comma} = '}sch.{step.name}({', '.join(arguments)})"


def steps_of(lines: Sequence[str]) -> Iterator[Instruction]:
    if len(lines) > MOST_STEPS:
        raise ParseError(f"a stored trace has at most {MOST_STEPS:,} steps, not {len(lines):,}")
    variables: dict[str, Any] = {}
    for number, line in enumerate(lines, 1):
        try:
            if len(line) > LONGEST_LINE:
                raise ValueError(f"a step has at most {LONGEST_LINE:,} characters")
            with warnings.catch_warnings(action="ignore"):
                statements = ast.parse(line.strip()).body
            yield _step(statements, variables)
        except (TVMError, SyntaxError, ValueError, ZeroDivisionError, RecursionError, MemoryError) as error:
            is_deep = isinstance(error, RecursionError | MemoryError)
            reason = (
                "it is nested too deeply" if is_deep else without_middle(str(getattr(error, "msg", error)))
            )
            raise ParseError(f"cannot read step {number} of the trace, {line[:80]!r}: {reason}") from None


def _step(statements: Sequence[ast.stmt], variables: dict[str, Any]) -> Instruction:
    match statements:
        case [
            ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id="sch"), attr=name)) as call)
            | ast.Assign(value=ast.Call(func=ast.Attribute(value=ast.Name(id="sch"), attr=name)) as call)
        ] if all(keyword.arg for keyword in call.keywords):
            inputs = [_value(node, variables) for node in call.args]
            attrs = {str(keyword.arg): _value(keyword.value, variables) for keyword in call.keywords}
        case _:
            raise ValueError("a step is one call, such as `l1, l2 = sch.split(l0, factors=[None, 8])`")
    match getattr(statements[0], "targets", []):
        case []:
            return Instruction(name, inputs, attrs, None)
        case [ast.Tuple(elts=targets)]:
            return Instruction(name, inputs, attrs, [_declared(target, variables) for target in targets])
        case [target]:
            return Instruction(name, inputs, attrs, _declared(target, variables))
    raise ValueError("a step has one `=` at most")


def _declared(target: ast.expr, variables: dict[str, Any]) -> Any:
    if not isinstance(target, ast.Name) or target.id[0] not in "blv":
        raise ValueError("a result's name starts with b for a block, l for a loop or v for a number")
    name, symbol = target.id, new_symbol(target.id)
    variables[name] = {"b": BlockRV(object(), name), "l": LoopRV(symbol), "v": symbol}[name[0]]
    return variables[name]


def _value(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    def size(operand: ast.expr) -> Size:
        if not _dims.is_size(value := _value(operand, variables)):
            raise ValueError(f"{ast.unparse(operand)[:40]} is not a whole number")
        return value

    match node:
        case ast.Constant(value=None | float() | str() as value):
            return value
        case ast.Constant(value=int(value)):
            return _limited(value)
        case ast.Name(id=name):
            if name not in variables:
                raise ValueError(f"no earlier step defines {name}")
            return variables[name]
        case ast.List(elts=items):
            return [_value(item, variables) for item in items]
        case ast.Tuple(elts=items):
            return tuple(_value(item, variables) for item in items)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=float(value))):
            return -value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -size(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _limited(_OPERATORS[type(op)](size(left), size(right)))
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str(text))], keywords=[]):
            return float(text)
        case ast.Call(func=ast.Attribute(value=ast.Name(id="te"), attr=function), args=args, keywords=[]):
            match function, args:
                case "var", [ast.Constant(value=str(name))]:
                    return _dims.symbol(name)
                case "min" | "max", [left, right]:
                    return _limited(_dims.FUNCTIONS[function](size(left), size(right)))
        case ast.Lambda(args=ast.arguments(args=parameters, vararg=None, defaults=[]), body=body):
            names = [parameter.arg for parameter in parameters]
            formula = Formula(lambda *indices: _value(body, {**variables, **dict(zip(names, indices))}))
            formula(*[0] * len(names))
            return formula
    raise ValueError(f"{ast.unparse(node)[:40]} is not a constant, a variable or arithmetic on sizes")


def _limited(size: Size) -> Size:
    if _dims.weight_of(size) > _MOST_FACTORS or _dims.largest_number(size) > _LARGEST_NUMBER:
        raise ValueError(f"a size has at most {_MOST_FACTORS} factors, and numbers up to 2**64")
    return size
