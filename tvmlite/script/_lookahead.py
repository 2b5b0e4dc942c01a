"""What the rest of a body does, which decides how a local name is kept.

The loop IR has no local variables. A name usually stands for its expression, wherever it is used. But it
needs a buffer of its own if it changes, or if a store could change what its expression reads.
"""

import ast
import bisect
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass
class Lookahead:
    """Statements, of which the one at `position` is being read."""

    nodes: Sequence[ast.stmt]
    position: int = 0

    @functools.cached_property
    def _last_uses(self) -> dict[str, tuple[int, bool]]:
        """For each name, the last statement with it, and whether that reads it before storing anything."""
        uses: dict[str, tuple[int, bool]] = {}
        for position, node in enumerate(self.nodes):
            late = [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
            late += [each for each in getattr(node, "targets", ()) if isinstance(each, ast.Tuple | ast.List)]
            uses |= dict.fromkeys(_names_in([node]), (position, True))
            uses |= dict.fromkeys(_names_in(late), (position, False))
        return uses

    @functools.cached_property
    def _stores(self) -> dict[str, list[int]]:
        """For the name of each buffer, the statements that write it."""
        stores: dict[str, list[int]] = {}
        for position, node in enumerate(self.nodes):
            for name in _stored_names(node):
                stores.setdefault(name, []).append(position)
        return stores

    @functools.cached_property
    def _last_changes(self) -> dict[str, int]:
        """For each name, the last loop, block or if in which it is assigned."""
        changes: dict[str, int] = {}
        for position, node in enumerate(self.nodes):
            for each in ast.walk(node) if hasattr(node, "body") else ():
                targets = [each.target] if isinstance(each, ast.AugAssign) else getattr(each, "targets", [])
                items = (item for target in targets for item in getattr(target, "elts", [target]))
                changes |= {item.id: position for item in items if isinstance(item, ast.Name)}
        return changes

    def changes_later(self, name: str) -> bool:
        return self._last_changes.get(name, -1) > self.position

    def stored_before_use(self, name: str) -> set[str]:
        """The names of the buffers that may be written between the current statement and a use of `name`."""
        last, reads_first = self._last_uses[name]
        start, end = self.position, last - reads_first
        stores = self._stores.items() if start < end else ()
        return {each for each, at in stores if bisect.bisect(at, start) < bisect.bisect(at, end)}


def _names_in(nodes: Sequence[ast.AST]) -> Iterator[str]:
    return (each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))


def _stored_names(node: ast.stmt) -> Iterator[str]:
    """An empty name may be any buffer."""
    for each in ast.walk(node):
        match each:
            case ast.Subscript(ctx=ast.Store()):
                yield each.value.id if isinstance(each.value, ast.Name) else ""
            case ast.Attribute(attr="call_extern"):
                yield ""
