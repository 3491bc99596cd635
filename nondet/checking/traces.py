"""Tell a trace as its steps: each one's notes, and only what it changed."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from nondet.base.formatting import one_line
from nondet.search.run import actions_taken
from nondet.search.search import Search


def narrate(trace: list[Any], successors: Callable[[Any], Search[Any]], loop: int | None = None) -> str:
    """If there is a `loop`, the last state steps to the one at that index."""
    lines, is_lasso = [f"  0. {_text(state)}" for state in trace[:1]], loop is not None
    for number, (before, after) in enumerate(pairwise(trace), 1):
        lines.append(f"{number:3}. {_step(successors(before), before, after, is_lasso)}")
    if loop == len(trace) - 1:
        lines.append("It then stays in that state for ever.")
    elif loop is not None:
        lines.append(f"{len(trace):3}. {_step(successors(trace[-1]), trace[-1], trace[loop], is_lasso)}")
        lines.append(f"The state is now as at {loop}, so steps {loop + 1} to {len(trace)} repeat for ever.")
    return "\n".join(lines)


def _step(search: Search[Any], before: Any, after: Any, wants_all_actions: bool) -> str:
    changes = [
        f"{name.removeprefix('.')}: {change}" if name else change for name, change in _changes(before, after)
    ]
    return "\n       ".join([*filter(None, [one_line(_heading(search, after, wants_all_actions))]), *changes])


def _heading(search: Search[Any], state: Any, wants_all_actions: bool) -> str:
    """Find the step again, so that a check need keep no notes. Several actions may lead to the same state."""
    paths, ways = [], []
    # A later branch may be the one that has raised.
    with search.detailed().run() as run, suppress(Exception):
        for solution in run:
            if solution.value == state:
                paths.append(solution.path)
                ways.append(" and ".join(dict.fromkeys(str(name) for name, _ in actions_taken(run))))
                if not wants_all_actions:
                    break
    notes = "; ".join(step.text for path in paths[:1] for step in search.explain(path) if step.kind == "note")
    actions = " or ".join(way or "a step with no action" for way in dict.fromkeys(ways)) if any(ways) else ""
    return notes if f"{notes} ".startswith(f"{actions} ") else ": ".join(filter(None, [actions, notes]))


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
