"""All that the written code of a program depends on. Searches with equal shapes share that code."""

import enum
from typing import NamedTuple

from nondet.compiler.proof.reading import Reading


class Trait(enum.Flag):
    """Something among a program's data that calls for more care."""

    DEFAULTS = enum.auto()
    """A `defaultdict`, which a mere reading can change."""
    OBJECTS = enum.auto()
    """A class whose instances can change, or are equal only to themselves."""
    OPERATORS = enum.auto()
    """A class with operators of its own, so that the result of `[0] + x` could be anything."""
    COMPARISONS = enum.auto()
    ARRAYS = enum.auto()
    DATES = enum.auto()
    """A date, from which there is a way to the clock."""
    FORMATS = enum.auto()
    """A class that has code for turning its instances into text."""
    PARTIAL_ORDERS = enum.auto()
    """Values of which neither may be less than the other, so that `sorted` shows the order that they came in."""


class Wrapper(enum.Enum):
    """What a function has been decorated with."""

    NONE = enum.auto()
    PROGRAM = enum.auto()
    TABLED = enum.auto()
    CACHE = enum.auto()


class Meaning(NamedTuple):
    """What a route, or a member of a class, leads to. With neither `library` nor `routine`, that is data."""

    library: str | None = None
    routine: int | None = None
    wrapper: Wrapper = Wrapper.NONE
    modules: int = 0
    """How many of the route's names are those of modules."""


class Unseen(enum.Flag):
    """How a function can be called where no code names it. Such a function has to be safe as it stands."""

    CONSTRUCTOR = enum.auto()
    ITERATOR = enum.auto()
    """It is an `__iter__`."""
    CACHED = enum.auto()
    OTHERWISE = enum.auto()


class Outline(NamedTuple):
    """A function that the program can reach."""

    reading: Reading
    meanings: tuple[Meaning, ...]
    """One for each of the reading's routes."""
    unseen: Unseen


class Shape(NamedTuple):
    """The first outline is that of the program itself."""

    outlines: tuple[Outline, ...]
    methods: tuple[tuple[str, Meaning], ...]
    fields: frozenset[str]
    """The attributes that code without source sets or reads: fields of dataclasses and named tuples, and properties."""
    cached_properties: frozenset[str]
    traits: Trait
