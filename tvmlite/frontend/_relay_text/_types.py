"""Parsing types, sizes and the values of attributes."""

import operator
from collections.abc import Callable
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.errors import FormatError, ParseError, TVMError, UnsupportedError
from tvmlite.frontend._relay_text._constants import NUMBER_WORDS, read_number
from tvmlite.frontend._relay_text._lexer import Token, Tokens
from tvmlite.ir._types import FuncType, TensorType, TupleType, Type

MAX_NESTING = 120
MAX_SIZE_FACTORS = 256  # Products of sums grow exponentially when they are multiplied out.
MAX_PART_BITS = 3000  # Float arithmetic on sizes is spelled in large integers.

TRUTHS = {"True": True, "true": True, "False": False, "false": False}


class TypeParser:
    def __init__(self, source: str, source_name: str) -> None:
        self.tokens = Tokens(source, source_name)
        self.depth = 0
        self.parts: dict[str, Size] = {}
        self.number_bits = 64
        # Made in order of their numbers, since the terms of a polynomial are sorted by age.
        numbers = {int(token.text[1:]) for token in self.tokens.all if token.kind == "any" and token.text[1:]}
        self.anonymous = {number: _dims.any_size() for number in sorted(numbers)}

    def at(self, token: Token, build: Callable[..., Any], *arguments: Any) -> Any:
        """`build(*arguments)`, with any refusal blamed on `token`."""
        try:
            return build(*arguments)
        except TVMError as error:
            kind = type(error) if isinstance(error, FormatError | UnsupportedError) else ParseError
            raise self.tokens.error(str(error), token, kind) from None

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"the brackets of a type, a size or an attribute nest more than {MAX_NESTING} deep"
            raise self.tokens.error(message, self.tokens.next)

    def bracketed(self, opening: Token, fields: list[Any], make_tuple: Callable[[list[Any]], Any]) -> Any:
        """What has just been read in brackets: `(a)` is a, while `()`, `(a,)` and `(a, b)` are tuples."""
        if len(fields) == 1 and self.tokens.all[self.tokens.position - 2].text != ",":
            return fields[0]
        return self.at(opening, make_tuple, fields)

    def type(self) -> Type:
        tokens, first = self.tokens, self.tokens.next
        self.descend()
        if tokens.accept("("):
            type_ = self.bracketed(first, [self.type() for _ in tokens.items(")")], TupleType)
        elif tokens.accept("fn"):
            tokens.expect("(")
            arguments = [self.type() for _ in tokens.items(")")]
            tokens.expect("->")
            type_ = self.at(first, FuncType, arguments, self.type())
        elif tokens.accept("Tensor"):
            tokens.expect("[", "(")
            shape = [self.size() for _ in tokens.items(")")]
            tokens.expect(",")
            type_ = self.at(first, TensorType, shape, self.scalar_type().dtype)
            tokens.expect("]")
        else:
            type_ = self.scalar_type()
        self.depth -= 1
        return type_

    def scalar_type(self) -> TensorType:
        word = self.tokens.expect_kind("word", "a type, such as float32 or Tensor[(2, 3), float32]")
        return self.at(word, TensorType, (), word.text)

    def size_definitions(self) -> None:
        """Read each `size $0 = ...;`."""
        tokens, self.number_bits = self.tokens, MAX_PART_BITS
        while tokens.next.text == "size" and tokens.all[tokens.position + 1].kind == "part":
            tokens.take()
            if (token := tokens.take()).text in self.parts:
                raise tokens.error(f"{token.text} is defined twice", token)
            tokens.expect("=")
            self.parts[token.text] = self.size()
            tokens.expect(";")
        self.number_bits = 64

    def size(self) -> Size:
        tokens = self.tokens
        self.descend()
        total: Size = 0
        sign = -1 if tokens.accept("-") else 1
        while sign:
            term = self.size_factor()
            while tokens.accept("*"):
                term = self.bounded(self.at(tokens.next, operator.mul, term, self.size_factor()))
            total = self.bounded(total + sign * term)
            sign = 1 if tokens.accept("+") else -1 if tokens.accept("-") else 0
        self.depth -= 1
        return total

    def bounded(self, size: Size) -> Size:
        if len(_dims.atoms_in([size])) > MAX_SIZE_FACTORS or _dims.largest_number(size) >> self.number_bits:
            message = f"a size has at most {MAX_SIZE_FACTORS} factors, and numbers below 2^{self.number_bits}"
            raise self.tokens.error(message, self.tokens.all[self.tokens.position - 1])
        return size

    def size_factor(self) -> Size:
        tokens, token = self.tokens, self.tokens.next
        if token.kind not in ("number", "any", "word", "string", "part"):
            raise tokens.unexpected("a size: a whole number, a name or ?")
        tokens.take()
        if token.kind == "number":
            value, _ = self.at(token, read_number, token.text, False)
            if not isinstance(value, int):
                raise tokens.error("a size must be a whole number", token)
            return value
        if token.kind == "part":
            if token.text not in self.parts:
                raise tokens.error(f"{token.text} is not defined; begin with size {token.text} = ...;", token)
            return self.parts[token.text]
        if token.kind == "any":
            return self.anonymous[int(token.text[1:])] if token.text[1:] else _dims.any_size()
        if token.text in _dims.FUNCTIONS and tokens.accept("("):
            left = self.size()
            tokens.expect(",")
            right = self.size()
            tokens.expect(")")
            return self.at(token, _dims.FUNCTIONS[token.text], left, right)
        return _dims.symbol(tokens.name(token))

    def attribute(self, attrs: dict[str, Any]) -> bool:
        """Read `name=value` into `attrs`, if that is what comes next."""
        tokens = self.tokens
        if tokens.next.kind not in ("word", "string") or not tokens.followed_by("="):
            return False
        token = tokens.take()
        if (name := tokens.name(token)) in attrs:
            raise tokens.error(f"the attribute {name!r} is given twice", token)
        tokens.expect("=")
        attrs[name] = self.value()
        return True

    def value(self) -> Any:
        tokens = self.tokens
        negative = tokens.accept("-")
        token = tokens.next
        if is_number(token):
            return self.at(token, read_number, tokens.take().text, negative)[0]
        if negative:
            raise tokens.unexpected("a number")
        if token.kind == "string":
            return tokens.name(tokens.take())
        if token.text in TRUTHS or token.text in ("None", "nullptr"):
            return TRUTHS.get(tokens.take().text)
        if tokens.accept("size"):
            tokens.expect("(")
            size = self.size()
            tokens.expect(")")
            return size
        if not tokens.accept("["):
            raise tokens.unexpected('a value: a number, a "string", a [list], True, False, None or size(n)')
        self.descend()
        values = [self.value() for _ in tokens.items("]")]
        self.depth -= 1
        return values


def is_number(token: Token) -> bool:
    return token.kind == "number" or token.text in NUMBER_WORDS
