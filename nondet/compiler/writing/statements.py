"""The statements that take the place of a resumable routine's yields. All but `Step` end the code before them."""

import ast
from dataclasses import dataclass, field
from typing import ClassVar

from nondet.compiler.proof.unit import Routine


@dataclass(eq=False)
class Stop(ast.stmt):
    """The branch fails."""


@dataclass(eq=False)
class Step(ast.stmt):
    """A `cost`, `visit` or `action`, or with no name any other instruction, at which only the time is checked."""

    routine: Routine
    name: str | None = None
    arguments: list[ast.expr] = field(default_factory=list)
    _fields: ClassVar[tuple[str, ...]] = ("arguments",)


@dataclass(eq=False)
class Choose(ast.stmt):
    """A choice. That of a `pick` also leaves its index in `INDEX`."""

    target: str
    options: ast.expr
    is_pick: bool
    site: str
    _fields: ClassVar[tuple[str, ...]] = ("options",)


@dataclass(eq=False)
class Invoke(ast.stmt):
    """A call of a resumable routine, which has been yielded at a line and a column."""

    target: str
    call: ast.Call
    caller: Routine
    callee: Routine
    position: tuple[int, int]
    _fields: ClassVar[tuple[str, ...]] = ("call",)


@dataclass(eq=False)
class Leave(ast.stmt):
    """A resumable routine returns."""

    value: ast.expr
    routine: Routine
    _fields: ClassVar[tuple[str, ...]] = ("value",)


@dataclass(eq=False)
class Unpick(ast.stmt):
    """The item that a `pick` has chosen is removed."""

    items: ast.Name
    item: ast.Name
    _fields: ClassVar[tuple[str, ...]] = ("items", "item")


ENDINGS = (Stop, Choose, Invoke, Leave)
INDEX = "index"
