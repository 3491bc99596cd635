"""The places where generated code can go on, and the data by which it gets from one to the next.

A *site* is a function's start, the point after a call, or a choice. Each has a generated function:

- That of a choice is a generator, `(iterator, options, index, level, frame, *locals)`. It loops over the
  iterator, and runs a node for each option. It delegates to the generators of the choices below, and yields
  solutions and `Request`s. `index` is that of the option before the first, and `level` the node's depth.
- Any other is a plain function, `(value, frame, level)`, which returns a *jump*: `(site, value, frame)`.

A *frame* is a caller that waits: `(site, caller's frame, depth, *locals)`. Frames and jumps are made at every
call, so they are bare tuples, whose layout is known only here and in `codegen`.
"""

from collections.abc import Callable, Iterator, Sequence
from types import CellType, FrameType
from typing import Any, NamedTuple, TypeAlias

from nondet.base.layers import Unbound, contents_of
from nondet.base.locations import NOWHERE, Location, in_library
from nondet.engine.ledger import Ledger
from nondet.engine.visits import CallSite

Frame: TypeAlias = tuple[Any, ...]
Jump: TypeAlias = tuple["Site", Any, Any]
CHOICE_PARAMETERS = ("$iterator", "$options", "$index", "$level", "$frame")


class Site:
    """A place where generated code can go on."""

    __slots__ = ("call_site", "cells", "kind", "location", "names", "run", "step")

    def __init__(
        self,
        step: Callable[[Any, Frame, int], Jump] | None = None,
        location: Location = NOWHERE,
        names: Sequence[str] = (),
        kind: type | None = None,
    ) -> None:
        self.step, self.location = step, location
        self.run: Callable[..., Iterator[Any]]
        """The generator function of a choice, which has no `step`."""
        self.call_site: CallSite
        self.names = names
        """The locals that are kept here."""
        self.kind = kind
        """`Choice` or `Pick`, for a choice."""
        self.cells: dict[str, CellType] = {}
        """The variables that the function shares with closures."""


# These sites have no `step`. A jump to one ends a series of jumps.
TELL = Site()
"""The jump's value is for the engine: a solution, or a `Request`."""
DESCEND = Site()
"""The jump's value is the generator of a new choice."""
FAILED: Jump = (Site(), None, None)
OUTERMOST: Frame = (TELL, None, 0)
"""The frame that the program returns to."""


class Activation(NamedTuple):
    """One call in progress: where it waits, and the values of that site's names."""

    site: Site
    values: tuple[Any, ...]

    def variables(self, is_outer: Callable[[CellType], bool]) -> dict[str, Any]:
        """Return the bound variables, less those of enclosing functions. The compiler's own start with `$`."""
        found = dict(zip(self.site.names, self.values, strict=True))
        found |= {name: contents_of(cell) for name, cell in self.site.cells.items() if not is_outer(cell)}
        return {name: value for name, value in found.items() if value is not Unbound}


class Paused:
    """A branch at a choice."""

    __slots__ = ("frame", "options", "site", "values")

    def __init__(self, site: Site, options: Any, frame: Frame, values: tuple[Any, ...]) -> None:
        self.site, self.options, self.frame, self.values = site, options, frame, values

    def run(self, iterator: Iterator[Any], first_index: int, level: int) -> Iterator[Any]:
        return self.site.run(iterator, None, first_index - 1, level, self.frame, *self.values)

    def roots(self) -> list[Any]:
        """Return values that reach all of the branch's state, other than through the options."""
        return [*self.values, *self.site.cells.values(), self.frame]

    def activations(self) -> Iterator[Activation]:
        """Give the calls in progress, the innermost first."""
        yield Activation(self.site, self.values)
        yield from callers(self.frame)


Request = Paused
"""Generated code yields a branch that it has paused at a new choice, if that needs the engine's attention."""
CHECK = Request(TELL, (), OUTERMOST, ())
"""The request for a check. The innermost choice has taken an option from its iterator, but not started its node."""


class Running(NamedTuple):
    """A choice whose generator has started."""

    paused: Paused
    options_left: int
    mark: int | None
    """The length of the trail at the start, unless the choice's own code logs nothing."""
    ledger: Ledger | None
    """None if no code of the program changes the ledger."""


def is_choice(frame: FrameType) -> bool:
    return frame.f_code.co_varnames[:1] == CHOICE_PARAMETERS[:1]


def running_in(frame: FrameType) -> Running:
    """Read a choice from its generator's frame. So the generated code need keep no record of it."""
    code, variables = frame.f_code, frame.f_locals
    values = tuple([variables[name] for name in code.co_varnames[len(CHOICE_PARAMETERS) : code.co_argcount]])
    paused = Paused(variables["$here"], variables["$options"], variables["$frame"], values)
    return Running(
        paused, variables["$iterator"].__length_hint__(), variables.get("$mark"), variables.get("$ledger")
    )


def jump_along(jump: Jump) -> Iterator[Any]:
    """Follow the jumps from the start of a program, and give the solution or request that they end in, if any."""
    site, value, frame = jump
    while site.step is not None:
        site, value, frame = site.step(value, frame, 0)
    if site is TELL:
        yield value


def return_to(frame: Frame, value: Any) -> Jump:
    return frame[0], value, frame


def depth_of(frame: Frame) -> int:
    depth: int = frame[2]
    return depth


def frames(frame: Frame) -> Iterator[Frame]:
    while frame is not OUTERMOST:
        yield frame
        frame = frame[1]


def callers(frame: Frame) -> Iterator[Activation]:
    return (Activation(each[0], each[3:]) for each in frames(frame))


def users_line(activations: Iterator[Activation]) -> Location:
    """Return the line of the innermost of these calls that is not the library's."""
    for activation in activations:
        if not in_library(activation.site.location.file):
            return activation.site.location
    return NOWHERE
