"""Tell a trace as its steps: each one's notes, and only what it changed."""

import dataclasses
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from nondet.formatting import one_line
from nondet.search import Search


def narrate(trace: list[Any], successors: Callable[[Any], Search[Any]]) -> str:
    lines = [f"  0. {_text(state)}" for state in trace[:1]]
    for number, (before, after) in enumerate(pairwise(trace), 1):
        changes = [
            f"{name.removeprefix('.')}: {change}" if name else change
            for name, change in _changes(before, after)
        ]
        story = [*filter(None, [one_line("; ".join(_notes(successors(before), after)))]), *changes]
        lines.append(f"{number:3}. " + "\n       ".join(story))
    return "\n".join(lines)


def _notes(search: Search[Any], state: Any) -> list[str]:
    """Find the step again, so that a check need keep no notes."""
    for solution in search.detailed():
        if solution.value == state:
            return [step.text for step in search.explain(solution.path) if step.kind == "note"]
    return []


def _parts(state: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        return {f".{field.name}": getattr(state, field.name) for field in dataclasses.fields(state)}
    if not isinstance(state, tuple):
        return None
    names = [f".{name}" for name in getattr(state, "_fields", ())] or [f"[{i}]" for i in range(len(state))]
    return dict(zip(names, state, strict=True))


def _changes(before: Any, after: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if before == after:
        return
    old, new = _parts(before), _parts(after)
    if old is not None and new is not None and type(before) is type(after) and old.keys() == new.keys():
        for part in old:
            yield from _changes(old[part], new[part], name + part)
    elif isinstance(before, frozenset) and isinstance(after, frozenset):
        signed = [("+", after - before), ("-", before - after)]
        yield name, " ".join(sign + _text(items) for sign, items in signed if items)
    else:
        yield name, f"{_text(before)} -> {_text(after)}"


def _text(value: Any) -> str:
    """Return a `repr` in which sets have the same order in every process."""
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(_text, value))) + "}"
    if (parts := _parts(value)) is None:
        return repr(value)
    if all(name[0] == "[" for name in parts):
        return "(" + ", ".join(map(_text, parts.values())) + "," * (len(parts) == 1) + ")"
    return f"{type(value).__name__}({', '.join(f'{name[1:]}={_text(part)}' for name, part in parts.items())})"
