"""What all the tasks of a search have in common: the program, its arguments, and how to run it."""

import decimal
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nondet.base.errors import UsageError
from nondet.base.formatting import name_of
from nondet.base.locations import caller, defined_at
from nondet.engine.bound import Bound
from nondet.engine.budget import UNLIMITED
from nondet.engine.context import Context
from nondet.engine.instructions import Call, call_of
from nondet.engine.records import Outcome
from nondet.search.parallel.shipping import Definitions, Pickler, Sources, Unpickler, pack
from nondet.search.settings import Settings
from nondet.tabling.tables import Tables

LARGE = 100_000
"""Bytes from which on it pays to send something once, and not with each task."""
STACK_ALLOWANCE = 50
"""Frames that a worker may need below the program, beyond those that the caller would have."""
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def other_python(theirs: str, ours: str) -> UsageError:
    return UsageError(
        f"a worker runs Python {theirs}, but the search comes from Python {ours}. "
        "Programs travel as bytecode, so every process needs the same version"
    )


class Environment(NamedTuple):
    """The settings of the caller's interpreter that change what a program does."""

    recursion_limit: int
    max_str_digits: int
    decimal_context: decimal.Context

    @staticmethod
    def current() -> "Environment":
        return Environment(sys.getrecursionlimit(), sys.get_int_max_str_digits(), decimal.getcontext().copy())

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The two limits are only ever loosened, since other threads of the worker may rely on them."""
        if self.recursion_limit > sys.getrecursionlimit():
            sys.setrecursionlimit(min(self.recursion_limit + STACK_ALLOWANCE, 2**31 - 1))
        digits = sys.get_int_max_str_digits()
        if digits and not 0 < self.max_str_digits <= digits:
            sys.set_int_max_str_digits(self.max_str_digits)
        with decimal.localcontext(self.decimal_context):
            yield


class _Envelope(NamedTuple):
    """A pickled job, with what a worker needs before it opens that. Any version of Python can read this."""

    python: str
    sources: Sources
    contents: bytes


class _AsInFirstJob:
    """Stands for a large argument in a job that is sent again with records."""


@dataclass
class Job:
    """A search as a worker gets it."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    settings: Settings
    environment: Environment
    outcomes: list[Outcome] = field(default_factory=list)
    """The records made on the way to a piece, the oldest last."""
    definitions: Definitions = ()
    """What has travelled by value from the caller, in the same order in every process."""

    is_large_data: dict[int, bool] = field(default_factory=dict)
    """By id, whether an argument is large and holds only built-in data, as far as that has been asked."""

    iteration: bytes = field(default_factory=lambda: os.urandom(8))
    """This keeps a worker from using its tables for another iteration of the same search."""
    tables: dict[Hashable, Any] = field(default_factory=dict)
    """The tabled calls that this worker's tasks have searched."""
    last_node: int = UNLIMITED
    """What is left of the user's limit on nodes. Only a tabled call can outlast a task's own."""

    def context(self, bound: Bound | None = None) -> Context:
        context = self.settings.context(bound)
        context.attach(Tables(self.tables))
        context.budget.last_node = self.last_node
        return context

    def call(self) -> Call:
        return call_of(self.function, self.args, self.kwargs)

    def pack(self, what: str, known: Definitions | None = None) -> "PackedJob":
        """Pickle the job with its definitions. Unless they are `known`, they are all that goes by value."""
        pickler = Pickler(file := io.BytesIO())
        pickler.dump_or_explain(replace(self, definitions=(), is_large_data={}, tables={}), what)
        definitions = list(pickler.definitions) if known is None else known
        pickler.dump_or_explain(definitions, what)
        return PackedJob(pickle.dumps(_Envelope(PYTHON, pickler.sources, file.getvalue())), definitions)

    @staticmethod
    def unpack(packed: bytes) -> "Job":
        envelope: _Envelope = pickle.loads(packed)
        if envelope.python != PYTHON:
            raise other_python(PYTHON, envelope.python)
        for name, lines in envelope.sources.items():
            if lines and linecache.getlines(name) != lines:
                linecache.cache[name] = sum(map(len, lines)), None, lines, name
        unpickler = Unpickler(envelope.contents)
        job: Job = unpickler.load_or_explain("the program, or an argument,")
        job.definitions = unpickler.load_or_explain("the program, or an argument,")
        return job

    def pack_with_records(self, outcomes: list[Outcome]) -> bytes:
        """Pickle the job again along with outcomes, which may refer to its objects. Large data stays behind."""

        def light(value: object) -> object:
            if id(value) not in self.is_large_data:
                self.is_large_data[id(value)] = _is_large_data(value)
            return _AsInFirstJob if self.is_large_data[id(value)] else value

        kwargs = {name: light(value) for name, value in self.kwargs.items()}
        again = replace(self, args=tuple(map(light, self.args)), kwargs=kwargs, outcomes=outcomes)
        return again.pack("a recorded result", self.definitions).data

    def unpack_with_records(self, packed: bytes) -> "Job":
        """Return the job that `pack_with_records` made of a copy of this one."""
        job = Job.unpack(packed)

        def whole(sent: object, first: object) -> object:
            if sent is not _AsInFirstJob:
                return sent
            job.is_large_data[id(first)] = True
            return first

        job.args = tuple(map(whole, job.args, self.args))
        job.kwargs = {name: whole(sent, self.kwargs[name]) for name, sent in job.kwargs.items()}
        return job


def _is_large_data(value: Any) -> bool:
    """No program may change such an argument, so every copy of it stays the same."""
    try:
        return (
            type(value) in (list, tuple, dict, set, frozenset, str, bytes)
            and len(marshal.dumps(value)) >= LARGE
        )
    except ValueError:  # It holds something other than built-in data.
        return False


class PackedJob(NamedTuple):
    """A job as the coordinator keeps it: pickled, and with the caller's own definitions."""

    data: bytes
    definitions: Definitions


def pack_job(call: Call, settings: Settings) -> PackedJob:
    """Pickle a search for its workers, or raise an error that names the part which cannot be pickled."""
    settings = settings._replace(parallel=None, progress=None, nodes=None, seconds=None, start=None)
    job = Job(call.function, call.args, call.kwargs, settings, Environment.current())
    try:
        return job.pack("the program")
    except UsageError as error:
        for slot, value in [*enumerate(call.args, 1), *call.kwargs.items()]:
            try:
                pack(value, f"argument {slot} of {name_of(call.function)}, a {type(value).__name__},")
            except UsageError as cause:
                raise UsageError(cause.args[0], caller()) from cause.__cause__
        raise UsageError(error.args[0], defined_at(call.function)) from error.__cause__
