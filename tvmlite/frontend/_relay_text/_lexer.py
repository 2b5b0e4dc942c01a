"""The text format's tokens, and a cursor over them that says where an error is."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from tvmlite._messages import without_middle
from tvmlite.errors import InputError, ParseError, TVMError

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_NAME = rf"(?:\w+(?:\.\w+)*|{_STRING})"
_TOKEN = re.compile(
    rf"""(?:\s|//[^\n]*)*+(?:
        (?P<local>%{_NAME})
      | (?P<comment>/\*)
      | (?P<symbol>->|[<>=!]=|[-+*/<>=(){{}}\[\],;:])
      | (?P<metadata>\#\[metadata\]|METADATA:)
      | (?P<word>[^\W\d]\w*(?:\.\w+)*)
      | (?P<number>[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?\w*)
      | (?P<global>@{_NAME})
      | (?P<string>{_STRING})
      | (?P<field>\.[0-9]{{1,9}}(?![0-9]))
      | (?P<any>\?[0-9]{{0,9}}(?![0-9]))
      | (?P<part>\$[0-9]{{1,9}}(?![0-9]))
      | (?P<end>\Z)
      | (?P<other>.)
    )""",
    re.VERBOSE,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_SHOWN_COLUMNS = 50  # On each side of the caret.


class Token(NamedTuple):
    kind: str  # The name of a group in _TOKEN.
    text: str
    offset: int


class Tokens:
    """A cursor over the tokens of a text. They stop at the metadata section, which is JSON."""

    def __init__(self, source: str, source_name: str) -> None:
        if not isinstance(source, str):
            raise InputError(f"the parser takes text, not {type(source).__name__}; read the file first")
        self.source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.source_name = source_name
        self.all = list(self._scan())
        self.position = 0
        self.next = self.all[0]

    def _scan(self) -> Iterator[Token]:
        offset = 0
        while found := _TOKEN.match(self.source, offset):
            kind = found.lastgroup or ""
            token, offset = Token(kind, found[kind], found.start(kind)), found.end()
            if kind == "comment":
                offset = self._end_of_comment(token)
            elif kind in ("end", "metadata"):
                yield token._replace(kind="end")
                return
            else:
                yield token
                if token.text == '"':  # It is never closed, and each later quote would look for an end again.
                    offset = len(self.source)

    def _end_of_comment(self, opening: Token) -> int:
        depth = 0
        for mark in _COMMENT_MARK.finditer(self.source, opening.offset):
            depth += 1 if mark[0] == "/*" else -1
            if not depth:
                return mark.end()
        raise self.error("this comment is never closed with */", opening)

    def take(self) -> Token:
        token = self.next
        if token.kind != "end":
            self.position += 1
            self.next = self.all[self.position]
        return token

    def followed_by(self, text: str) -> bool:
        """Whether the token after the next one is `text`."""
        return self.next.kind != "end" and self.all[self.position + 1].text == text

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self.unexpected(f"'{text}'")

    def expect_kind(self, kind: str, description: str) -> Token:
        if self.next.kind != kind:
            raise self.unexpected(description)
        return self.take()

    def items(self, closing: str) -> Iterator[None]:
        """Yield once for each item of a list with commas, for the caller to read; then pass `closing`."""
        while not self.accept(closing):
            yield
            if self.next.text != closing and not self.accept(","):
                raise self.unexpected(f"',' or '{closing}'")

    def name(self, token: Token) -> str:
        """What a word, a string or a name after % or @ spells."""
        text = token.text[1:] if token.kind in ("local", "global") else token.text
        try:
            return json.loads(text, strict=False) if text.startswith('"') else text
        except ValueError:
            raise self.error("this string has a backslash that is not one of JSON's escapes", token) from None

    def unexpected(self, wanted: str) -> TVMError:
        found = repr(self.next.text[:40]) if self.next.text else "the end of the text"
        hint = " that is never closed" if self.next.text == '"' else ""
        return self.error(f"expected {wanted}, found {found}{hint}", self.next)

    def error(self, message: str, token: Token, kind: type[TVMError] = ParseError) -> TVMError:
        """An error that gives the token's line and column, and shows it above a caret."""
        offset = token.offset if token.text else len(self.source.rstrip())
        start = self.source.rfind("\n", 0, offset) + 1
        line, column = self.source.count("\n", 0, start) + 1, offset - start + 1
        before = self.source[max(start, offset - _SHOWN_COLUMNS) : offset]
        after = self.source[offset : offset + _SHOWN_COLUMNS].partition("\n")[0]
        shown = "".join(letter if letter.isprintable() else " " for letter in before + after)
        place = f"{self.source_name}, line {line}, column {column}"
        return kind(f"{place}: {without_middle(message)}\n  {shown}\n  {' ' * len(before)}^")
