"""Parsing expressions and modules."""

import re
from collections.abc import Callable, Generator, Sequence
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.arith._walk import post_order, trampoline
from tvmlite.errors import FormatError, TVMError, UnsupportedError
from tvmlite.frontend._relay_text._constants import read_metadata, read_number, scalar_constant
from tvmlite.frontend._relay_text._lexer import Token
from tvmlite.frontend._relay_text._types import MAX_NESTING, TRUTHS, TypeParser, is_number
from tvmlite.ir._expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Tuple, TupleGetItem, Var
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import Op
from tvmlite.ir._printer import TEXT_VERSION
from tvmlite.ir._traversal import left_open, let_values
from tvmlite.ir._types import Type

_VERSIONS = ("0.0.4", TEXT_VERSION)
_Task = Generator[Any, Any, Any]

_INFIX = {
    "==": (1, "equal"), "!=": (1, "not_equal"),
    "<": (2, "less"), "<=": (2, "less_equal"), ">": (2, "greater"), ">=": (2, "greater_equal"),
    "+": (3, "add"), "-": (3, "subtract"), "*": (4, "multiply"), "/": (4, "divide"),
}  # fmt: skip


_ABSENT = {
    **dict.fromkeys(("type", "extern", "match"), "tvmlite has no algebraic data types; use tuples and if"),
    **dict.fromkeys(("ref", "ref_read", "ref_write"), "tvmlite has no references; pass the value along"),
    "call_tir": "text with call_tir and loop functions is for reading only; save it with script()",
}


class Parser(TypeParser):
    """Each method that yields is a task for `trampoline`."""

    def __init__(self, source: str, source_name: str, constants: Sequence[Constant]) -> None:
        super().__init__(source, source_name)
        self.constants = constants
        self.names: dict[str, Expr | None] = {}  # Temporaries, and the variables in scope.
        self.shared: dict[str, Var] = {}
        self.globals: dict[str, GlobalVar] = {}
        self.places: dict[Expr, Token] = {}
        self.temporaries: list[Expr] = []  # In order, until a block around them ends that has lets.
        self.survivors: set[Expr] = set()  # After that.
        self.late_uses: list[tuple[Expr, Token]] = []  # Of survivors.

    def read_all(self, read: Callable[[], Any]) -> Any:
        tokens, last = self.tokens, self.tokens.all[-1]
        self.header()
        if last.text:
            self.constants = self.at(last, read_metadata, tokens.source[last.offset + len(last.text) :])
        try:
            self.size_definitions()
            program = read()
        except RecursionError:  # The caller had used most of Python's stack.
            raise tokens.error("brackets nest too deep for Python's stack", tokens.next) from None
        tokens.expect_kind("end", "the end of the text")
        return program

    def header(self) -> None:
        tokens, token = self.tokens, self.tokens.next
        if tokens.accept("#"):
            tokens.expect("[", "version", "=")
            token = tokens.expect_kind("string", f'a version, such as "{TEXT_VERSION}"')
            tokens.expect("]")
        elif re.fullmatch(r"v\d+\.\d+\.\d+", token.text):
            tokens.take()
        else:
            return
        if (version := tokens.name(token).removeprefix("v")) not in _VERSIONS:
            message = f"this release reads versions {' and '.join(_VERSIONS)}, not {version[:20]!r}"
            raise tokens.error(f"{message}; for a later one, upgrade tvmlite", token, FormatError)

    def module(self, start: IRModule | None) -> IRModule:
        tokens, functions = self.tokens, {}
        while tokens.accept("def"):
            token = tokens.expect_kind("global", "the function's name, such as @main")
            if (name := tokens.name(token)) in functions:
                raise tokens.error(f"{token.text} is defined twice", token)
            self.names, self.shared = {}, {}
            functions[name] = self.whole(self.function(token))
        module = IRModule({**dict(start.items() if start else ()), **functions})
        if not tokens.position or (tokens.next.kind != "end" and "main" not in functions):
            self.names, self.shared = {}, {}
            module = IRModule.from_expr(self.whole(self.sequence()), module.functions)
        tokens.expect_kind("end", "'def' or the end of the text")
        for name, global_var in self.globals.items():
            if name not in module:
                message = f"there is no function @{name}.{did_you_mean(name, dict(module.items()))}"
                raise tokens.error(message, self.places[global_var])
        try:
            return infer_module(module)
        except TVMError as error:
            if (place := self.places.get(error._node)) is None:
                raise
            raise tokens.error(str(error).partition("\nAt line")[0], place, type(error)) from None

    def whole(self, task: _Task) -> Any:
        """Read a def or a bare expression. No temporary may carry a let's variable out of its block."""
        root = trampoline(task)
        if self.late_uses:
            unbound = left_open(order := post_order(root), let_values(order))
            for node, token in self.late_uses:
                if escaped := unbound[root].intersection(unbound.get(node, ())):
                    name = min(var.name_hint for var in escaped)  # type: ignore[attr-defined]
                    raise self.tokens.error(f"{token.text} uses %{name}, whose let has ended here", token)
            self.late_uses.clear()
        return root

    def function(self, keyword: Token) -> _Task:
        tokens, params = self.tokens, {}
        attrs: dict[str, Any] = {}
        tokens.expect("(")
        for _ in tokens.items(")"):
            if not self.attribute(attrs):
                token = tokens.next
                key, var = self.binder()
                if key in params:
                    raise tokens.error(f"there are two parameters called %{key}", token)
                params[key] = var
        result = self.type() if tokens.accept("->") else None
        outer = {key: self.names.get(key) for key in params}
        self.names.update(params)
        body = yield self.block()
        self.names.update(outer)
        return self.placed(Function(params.values(), body, result, attrs=attrs), keyword)

    def placed(self, node: Any, token: Token) -> Any:
        self.places[node] = token
        return node

    def key(self, token: Token) -> str:
        """How `names` knows a local name. `%"x"` is `%x`, but `%"t.0"` is not `%t.0`, nor `%"0"` `%0`."""
        return _dims.quoted(self.tokens.name(token)) if token.text[1] == '"' else token.text[1:]

    def binder(self) -> tuple[str, Var]:
        is_shared = self.tokens.accept("shared")
        token = self.tokens.expect_kind("local", "a variable, such as %x")
        key, var = self.key(token), Var(self.tokens.name(token), self.annotation())
        return key, self.shared.setdefault(key, var) if is_shared else var

    def annotation(self) -> Type | None:
        return self.type() if self.tokens.accept(":") else None

    def block(self) -> _Task:
        self.tokens.expect("{")
        body = yield self.sequence()
        self.tokens.expect("}")
        return body

    def sequence(self) -> _Task:
        """Bindings, then a result. Variables go out of scope after it; temporaries name nodes, and stay."""
        tokens = self.tokens
        lets: list[tuple[Token, Var, Expr]] = []
        outer: dict[str, Expr | None] = {}
        start = len(self.temporaries)
        while True:
            first = tokens.next
            if tokens.accept("free_var"):
                key, var = self.binder()
                self.names[key] = var
                tokens.accept(";")
                continue
            if tokens.accept("let"):
                key, var = self.binder()
                tokens.expect("=")
                lets.append((first, var, (yield self.expression())))
                outer.setdefault(key, self.names.get(key))
                self.names[key] = var
            elif first.kind == "local" and tokens.followed_by("="):
                key = self.key(tokens.take())
                tokens.expect("=")
                self.names[key] = value = yield self.expression()
                self.temporaries.append(value)
            else:
                result = yield self.expression()
                if tokens.next.text != ";":
                    break
                lets.append((first, Var("unused"), result))
            tokens.expect(";")
        self.names.update(outer)
        if outer:
            self.survivors.update(self.temporaries[start:])
            del self.temporaries[start:]
        for token, var, value in reversed(lets):
            result = self.placed(Let(var, value, result), token)
        return result

    def expression(self) -> _Task:
        """Operands between infix operators. Each operator waits until one that binds no tighter follows."""
        operands, waiting = [(yield self.operand())], list[Token]()
        while True:
            strength = _INFIX.get(self.tokens.next.text, (0,))[0]
            while waiting and _INFIX[waiting[-1].text][0] >= strength:
                token = waiting.pop()
                operands[-2:] = [self.placed(Call(Op.get(_INFIX[token.text][1]), operands[-2:]), token)]
            if not strength:
                return operands[0]
            waiting.append(self.tokens.take())
            operands.append((yield self.operand()))

    def operand(self) -> _Task:
        """Minus signs, a primary expression, and then any calls and projections."""
        tokens, signs = self.tokens, []
        while tokens.next.text == "-":
            signs.append(tokens.take())
        first = tokens.next
        if is_number(first):
            node = self.at(first, scalar_constant, tokens.take().text, bool(signs and signs.pop()))
        else:
            node = yield self.primary()
        while tokens.next.text == "(" or tokens.next.kind == "field":
            if tokens.next.text == "(":
                node = yield self.call(node, first)
            else:
                node = self.placed(TupleGetItem(node, int(tokens.next.text[1:])), tokens.take())
        for sign in reversed(signs):
            node = self.placed(-node, sign)
        return node

    def primary(self) -> _Task:
        tokens, token = self.tokens, self.tokens.next
        if token.kind == "local":
            return self.local(tokens.take())
        if token.kind == "global":
            if (name := tokens.name(tokens.take())) not in self.globals:
                self.globals[name] = self.placed(GlobalVar(name), token)
            return self.globals[name]
        match token.text:
            case "(":
                opening, fields = tokens.take(), []
                for _ in tokens.items(")"):
                    fields.append((yield self.sequence()))
                return self.bracketed(opening, fields, lambda fields: self.placed(Tuple(fields), opening))
            case "{":
                return (yield self.block())
            case "fn":
                return (yield self.function(tokens.take()))
            case "if":
                return (yield self.conditional())
            case "meta":
                return self.stored_constant()
        if token.text in TRUTHS:
            return Constant(TRUTHS[tokens.take().text])
        if token.text in _ABSENT:
            raise tokens.error(_ABSENT[token.text], token, UnsupportedError)
        if token.kind != "word" or not tokens.followed_by("("):
            raise tokens.unexpected("an expression, such as %x, 1f or exp(%x)")
        return self.at(token, Op.get, tokens.take().text)

    def local(self, token: Token) -> Expr:
        """Relay leaves dots in names, so `%a.b.0` is the longest known name, and then projections."""
        key = self.key(token)
        indices: list[int] = []
        while (node := self.names.get(key)) is None:
            rest, _, last = key.rpartition(".")
            if not (rest and re.fullmatch("[0-9]{1,9}", last)) or len(indices) > MAX_NESTING:
                known = [f"%{name}" for name, each in self.names.items() if isinstance(each, Var)]
                hint = did_you_mean(token.text[:100], known[-1000:])
                raise self.tokens.error(f"%{key[:100]} is not defined here.{hint}", token)
            key, indices = rest, [int(last), *indices]
        if node in self.survivors:
            self.late_uses.append((node, token))
        for index in indices:
            node = self.placed(TupleGetItem(node, index), token)
        return node

    def call(self, callee: Op | Expr, first: Token) -> _Task:
        args: list[Any] = []
        attrs: dict[str, Any] = {}
        self.tokens.expect("(")
        for _ in self.tokens.items(")"):
            if not self.attribute(attrs):
                args.append((yield self.expression()))
        attrs.pop("attrs_type_key", None)  # Relay's name for the class that holds them.
        if isinstance(callee, Op) and 0 <= callee.num_inputs < len(args):
            # Relay passes as operands a few scalars that are attributes here, such as nn.pad's value.
            unset = [name for name in callee.attr_defaults or () if name not in attrs]
            extra = args[callee.num_inputs :]
            if len(extra) <= len(unset) and all(isinstance(x, Constant) and not x.value.ndim for x in extra):
                attrs.update(zip(unset, (x.value for x in extra)))
                del args[callee.num_inputs :]
        return self.placed(self.at(first, Call, callee, args, attrs), first)

    def conditional(self) -> _Task:
        tokens = self.tokens
        arms: list[tuple[Token, Expr, Expr]] = []
        while not arms or tokens.next.text == "if":
            keyword = tokens.take()
            tokens.expect("(")
            condition = yield self.expression()
            tokens.expect(")")
            arms.append((keyword, condition, (yield self.block())))
            tokens.expect("else")
        result = yield self.block()
        for keyword, condition, branch in reversed(arms):
            result = self.placed(If(condition, branch, result), keyword)
        return result

    def stored_constant(self) -> Expr:
        tokens = self.tokens
        tokens.expect("meta", "[", "relay.Constant", "]", "[")
        token = tokens.expect_kind("number", "the number of a constant")
        tokens.expect("]")
        index, _ = self.at(token, read_number, token.text, False)
        if not isinstance(index, int) or index >= len(self.constants):
            raise tokens.error(
                f"constant {index} has no data: the #[metadata] section holds {len(self.constants)}. "
                "Write the text with astext(show_meta_data=True), not str().",
                token,
            )
        return self.constants[index]
