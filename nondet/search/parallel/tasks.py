"""The messages between the coordinator and its workers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from nondet.base.locations import Location
from nondet.engine.bound import Bound
from nondet.engine.ledger import Cost
from nondet.search.parallel.digests import Digests
from nondet.search.parallel.exceptions import ShippedError
from nondet.search.parallel.pieces import Piece
from nondet.search.run import Stats
from nondet.strategies.positions import Place

JobSource: TypeAlias = bytes | Callable[[], bytes]
"""A pickled job, or a function by which a worker finds the one that it was sent before."""


class Task(NamedTuple):
    """A piece to explore, until any of `seconds`, `nodes` and `solutions` is reached."""

    job: JobSource
    piece: Piece
    seconds: float
    nodes: int
    solutions: int
    wants_values: bool
    bound: Bound
    seconds_left: float | None
    """Of the user's time limit, after which even a node that is running is given up."""
    nodes_left: int
    """Of the user's limit on nodes."""
    start: Place | None
    """Where the whole search starts, for a piece with no levels."""


class Merit(NamedTuple):
    """What makes one solution better than another: its cost, and then its coming earlier in the search."""

    cost: Cost
    ranks: tuple[int, ...]


class FallbackWarning(NamedTuple):
    """The text and line of a `CompileWarning`, which only the coordinator can give to the user."""

    message: str
    location: Location


@dataclass
class Result:
    """All that a task has found, and what it has left."""

    stats: Stats = field(default_factory=lambda: Stats(0, 0, 0, 0, 0, 0.0))
    solutions: bytes | None = None
    """A pickled list. When optimizing, it has only the best."""
    merit: Merit | None = None
    """When optimizing, that of the best solution."""
    digests: list[Digests] = field(default_factory=list)
    """What the worker saw at each level of the piece that it was given."""
    rest: Piece | None = None
    same_levels: int = 0
    """How many of the first levels of `rest` are choices of the piece that the worker was given."""
    left_out: Cost | None = None
    is_abandoned: bool = False
    """Whether a limit of the user's has made the worker give up the rest of its piece."""
    hidden_state: str | None = None
    """What keeps the search from having a position, if anything does."""
    warning: FallbackWarning | None = None
    error: ShippedError | None = None
