"""Write and compile the whole of a shape's code."""

import ast
import copy
import enum
import operator
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS
from nondet.base.errors import Failure
from nondet.base.truth import truth
from nondet.compiler.proof.guards import Proof
from nondet.compiler.proof.shape import Shape, Wrapper
from nondet.compiler.proof.syntax import PREFIX, walk
from nondet.compiler.proof.unit import Routine, Unit
from nondet.compiler.runtime import plumbing
from nondet.compiler.runtime.iterators import Iterators
from nondet.compiler.runtime.trail import Trail
from nondet.compiler.unproved import Unproved
from nondet.compiler.writing.barriers import Barriers
from nondet.compiler.writing.flat import FlatWriter
from nondet.compiler.writing.memo import MemoWriter
from nondet.compiler.writing.pieces import Pieces
from nondet.compiler.writing.steps import QueueWriter, StepWriter
from nondet.compiler.writing.text import Text, row
from nondet.compiler.writing.writer import Trace, Writer
from nondet.engine.instructions import cost
from nondet.engine.options import remove
from nondet.engine.visits import CallSite, entered, seen_from
from nondet.engine.weights import Never, weighted
from nondet.tabling.tables import UNMISTAKABLE, Answer, key_of

_FIXED: dict[str, Any] = {
    **{each.__name__: each for each in (Answer, CallSite, Failure, Never, Unproved, copy.copy, cost, type)},
    **{each.__name__: each for each in (entered, key_of, remove, seen_from, truth, weighted)},
    **{name: getattr(plumbing, name) for name in plumbing.__all__},
    "are_atoms": ATOMS.issuperset,
    "atoms": ATOMS,
    "blank": object.__new__,
    "immutable": ATOMS | {tuple, frozenset},
    "no_answers": [],  # The calls that fail share this, so that the garbage collector has less to go through.
    "unmistakable": UNMISTAKABLE,
    "whole": operator.index,
}
"""What written code knows under each name with the prefix, and is the same for every search."""
_METHODS = "|".join(name for name in (*vars(Trail), *vars(Iterators)) if name[0] != "_")
_OF_A_SEARCH = re.compile(rf"\b{PREFIX}(?:{_METHODS}|look|outside|classes|(?:code|function|method)\d+)\b")


class Use(enum.Enum):
    """What the code is for."""

    STACK = StepWriter, FlatWriter
    QUEUE = (QueueWriter,)
    TABLE = (MemoWriter,)


class Module(NamedTuple):
    """The written code of a shape."""

    source: str
    make: Callable[..., tuple[Any, ...]]
    """It takes what belongs to one search, and returns the twins, the binders, and what each writer has written."""
    needs: list[str]
    """The names of its parameters, after those that it always has."""
    constants: list[str]
    is_pick: dict[int, bool]
    """For each label, and for each edge, whether its choice is a `pick`."""
    has_ledger: bool
    may_change_sets: bool
    may_change_dicts: bool
    may_delete_keys: bool


def module_for(shape: Shape, use: Use) -> Module:
    if isinstance(found := _attempt(shape, use), Unproved):
        raise Unproved(found.reason, found.location)
    return found


@lru_cache(maxsize=256)
def _attempt(shape: Shape, use: Use) -> Module | Unproved:
    try:
        return _written(Unit(shape), use)
    except Unproved as doubt:
        return Unproved(doubt.reason, doubt.location)
    except (SyntaxError, ValueError, RecursionError) as error:  # Python limits how deeply blocks may nest.
        return Unproved(f"its code cannot be written out again ({error})")


def _written(unit: Unit, use: Use) -> Module:
    for call, meaning in unit.callees.items():
        if meaning.wrapper is Wrapper.TABLED and use is not Use.TABLE:
            raise Unproved("it calls a tabled program", unit.location(call))
    proof, text = Proof(unit), Text()
    barriers = Barriers(proof)
    pieces = Pieces(proof)
    barriers.unbound = pieces.unbound
    with text.block("def make(context, budget, trail, tables, one_way, calls, {needs})"):
        for routine in unit.routines:
            if routine.is_resumable:
                text.line(_binder(routine))
            elif routine in proof.twins:
                with text.block(f"def {PREFIX}twin{routine.number}({ast.unparse(routine.tree.args)})"):
                    Writer(proof, barriers, pieces, text).block(routine.tree.body, Trace())
                    if routine.is_generator:
                        text.line("return; yield")
        writers = [each(proof, barriers, pieces, text) for each in use.value]
        written = [writer.write() for writer in writers]
        twins, binders = (
            "{" + ", ".join(f"{each.number}: {PREFIX}{kind}{each.number}" for each in routines) + "}"
            for kind, routines in (
                ("twin", sorted(proof.twins, key=lambda each: each.number)),
                ("bind", pieces.tops),
            )
        )
        text.line(f"return {row([twins, binders, *written])}")
    source = text.finish()
    names: dict[str, Any] = {PREFIX + name: value for name, value in _FIXED.items()} | proof.sites
    needs = sorted({*_OF_A_SEARCH.findall(source), *unit.meanings})
    source = source.replace("{needs}", ", ".join(needs), 1)
    with warnings.catch_warnings(action="ignore"):  # Python gave them when it loaded the program.
        exec(compile(source, f"<compiled {unit.entry.code.co_name}>", "exec", dont_inherit=True), names)
    last = writers[-1]
    facts = (
        last.is_pick,
        last.has_ledger,
        proof.may_change_sets,
        proof.may_change_dicts,
        proof.may_delete_keys,
    )
    return Module(source, names["make"], needs, [*unit.meanings], *facts)


def _binder(routine: Routine) -> str:
    """Return the source of a function that takes what a routine takes, and returns the value of each parameter."""
    arguments = copy.deepcopy(routine.tree.args)
    for node in walk(arguments):
        if isinstance(node, ast.arg):
            node.arg = node.arg.rpartition("_")[0]
    return f"def {PREFIX}bind{routine.number}({ast.unparse(arguments)}): return {row(routine.keywords)}"
