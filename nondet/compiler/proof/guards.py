"""Find each place at which code may change an object, or keep an iterator, and so needs a guard.

A helper that has no such place runs as it stands. Any other gets a *twin*: a copy with the guards in it.
"""

import ast
import enum
import re
import sys
from typing import NamedTuple

from nondet.compiler.proof import library, uses
from nondet.compiler.proof.orders import Orders
from nondet.compiler.proof.ownership import Made, Ownership
from nondet.compiler.proof.shape import Meaning, Trait, Unseen, Wrapper
from nondet.compiler.proof.syntax import PREFIX, SET_OPERATORS, YIELDS, is_simple
from nondet.compiler.proof.unit import Routine, Unit
from nondet.compiler.unproved import Site

_CONSTRUCTORS = ("__init__", "__post_init__")
_READING_SPECIALS = frozenset({"__contains__", "__getitem__", "__len__"})
_FIELD_WITH_A_LOOKUP = re.compile(r"\{[^{}:]*[.\[]")


class Risk(enum.Enum):
    """What a guard is for."""

    ITEM = enum.auto()
    """An item is assigned or deleted."""
    ATTRIBUTE = enum.auto()
    AUGMENT = enum.auto()
    METHOD = enum.auto()
    """A method is called that may change something, or that has a twin."""
    FUNCTION = enum.auto()
    """One of `library.CHANGING_FUNCTIONS` is called."""
    PICK = enum.auto()
    LOOKUP = enum.auto()
    """An attribute is read that may be such a method, or a cached property."""
    DEFAULT = enum.auto()
    """An item is read that a `defaultdict` might add."""


class Guard(NamedTuple):
    """A risk at one node."""

    risk: Risk
    site: str
    """The name by which written code knows its `Site`."""
    private: str | None
    """The variable that it changes, if that is private."""


class _Suspect(NamedTuple):
    """A risk as it is first found."""

    risk: Risk
    routine: Routine
    receiver: ast.expr


class Proof:
    """The guards of a unit. Making one raises `Unproved` if guards would not be enough."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        lending = uses.Lending(unit)
        self.ownership = {routine: Ownership(unit, routine, lending) for routine in unit.routines}
        self.private = {name: each.classes[name] for each in self.ownership.values() for name in each.private}
        self.twins: set[Routine] = set()
        self.sites: dict[str, Site] = {}
        self.kept_iterators: dict[ast.AST, str] = {}
        """Each expression whose iterator may outlive its node, and the name of its site."""
        self.unguarded: set[ast.AST] = set()
        """The changes that need no guard, since their objects have been made within the same node."""
        self._suspects: dict[ast.AST, _Suspect] = {}
        self.may_delete_keys = False
        for routine in unit.routines:
            for node in routine.nodes:
                self._check(routine, node)
        self._find_twins()

        changed_sets = [
            each.receiver for node, each in self._suspects.items() if self._may_change_set(node, each)
        ]
        self.may_change_sets = bool(changed_sets)
        hidden = set(filter(Orders(unit).is_hidden, changed_sets)) if changed_sets else set()
        self.guards = {
            node: self._guard(node, each, each.receiver in hidden) for node, each in self._suspects.items()
        }
        self.may_change_dicts = any(
            each.risk in (Risk.ITEM, Risk.METHOD, Risk.DEFAULT, Risk.AUGMENT)
            and self.class_of(each.routine, each.receiver) not in (Made.LIST, Made.SET)
            for each in self._suspects.values()
        )

    def site(self, routine: Routine, node: ast.AST, hides_order: bool = False) -> str:
        self.sites[name := f"{PREFIX}site{len(self.sites)}"] = Site(routine.location(node), hides_order)
        return name

    def class_of(self, routine: Routine, node: ast.AST) -> Made | None:
        return self.ownership[routine].classes.get(node.id) if isinstance(node, ast.Name) else None

    def _guard(self, node: ast.AST, suspect: _Suspect, hides_order: bool) -> Guard:
        risk, routine, receiver = suspect
        name = receiver.id if isinstance(receiver, ast.Name) else None
        is_private = name in self.ownership[routine].private and risk not in (
            Risk.ATTRIBUTE,
            Risk.LOOKUP,
            Risk.DEFAULT,
        )
        is_safe = hides_order or not self._may_change_set(node, suspect)
        return Guard(risk, self.site(routine, node, hides_order), name if is_private and is_safe else None)

    def _may_change_set(self, node: ast.AST, suspect: _Suspect) -> bool:
        if self.class_of(suspect.routine, suspect.receiver) in (Made.LIST, Made.DICT):
            return False
        match node:
            case ast.Call(ast.Attribute(attr=name)):
                return name in library.SET_METHODS
            case ast.AugAssign(op=op):
                return isinstance(op, SET_OPERATORS)
        return suspect.risk is Risk.PICK

    # Twins

    def _find_twins(self) -> None:
        """A routine that can name a twin needs one itself, so this goes on until no more are found."""
        found = None
        while found != self.twins:
            found = set(self.twins)
            for routine in self.unit.routines:
                for node in routine.nodes:
                    if self._needs_guard(routine, node) and not routine.is_resumable:
                        if routine.unseen:
                            raise routine.refuse(
                                node, "may change an object, and is called in a way that cannot be undone"
                            )
                        self.twins.add(routine)

    def _needs_guard(self, routine: Routine, node: ast.AST) -> bool:
        unit = self.unit
        if (meaning := unit.meaning(node)) is not None:
            is_cached = meaning.wrapper is Wrapper.CACHE and routine.unseen is not Unseen.CACHED
            return is_cached or meaning.library in library.FAILING or unit.routine(meaning) in self.twins
        if node not in self._suspects and (found := self._risk(routine, node)) is not None:
            self._suspects[node] = _Suspect(found[0], routine, found[1])
        return node in self._suspects or node in self.kept_iterators

    def _risk(self, routine: Routine, node: ast.AST) -> tuple[Risk, ast.expr] | None:
        """Return what a node may change and how, unless that is sure to be harmless."""
        unit, ownership = self.unit, self.ownership[routine]
        match node:
            case ast.Attribute(owner, _, ast.Store()):
                return None if self._is_being_made(routine, owner) else (Risk.ATTRIBUTE, owner)
            case ast.Attribute(owner, name):
                is_called = getattr(unit.parents[node], "func", None) is node
                is_risky = not is_called and (self._may_change(name) or uses.is_lazy_method(unit, name))
                return (Risk.LOOKUP, owner) if is_risky or name in unit.shape.cached_properties else None
            case ast.Subscript(owner, key, ast.Load()):
                is_plain = isinstance(key, ast.Slice) or self.class_of(routine, owner) in (
                    Made.LIST,
                    Made.DICT,
                )
                risk = Risk.DEFAULT if unit.has(Trait.DEFAULTS) and not is_plain else None
            case ast.Subscript(owner):
                risk = Risk.ITEM
            case ast.AugAssign(ast.Name(name) as owner):
                risk = None if ownership.is_immutable(name) or self._adds_a_constant(node) else Risk.AUGMENT
            case ast.Call(ast.Attribute(owner, name)) if self._may_change(name) and node not in unit.callees:
                risk = Risk.METHOD
            case ast.Call(args=[owner, *_]) if unit.called(node) in library.CHANGING_FUNCTIONS:
                risk = Risk.FUNCTION
            case ast.Call(args=[owner]) if unit.called(node) == "pick":
                risk = Risk.PICK
            case _:
                return None
        is_fresh = isinstance(owner, ast.Name) and ownership.is_fresh(node, owner.id)
        if risk is not None and is_fresh:
            self.unguarded.add(node)
        return None if risk is None or is_fresh else (risk, owner)

    def _may_change(self, method: str) -> bool:
        routines = map(self.unit.routine, self.unit.methods.get(method, ()))
        return method in library.CHANGING_METHODS or not self.twins.isdisjoint(routines)

    def _adds_a_constant(self, node: ast.AugAssign) -> bool:
        """No built-in container can be changed by a number, other than by multiplying."""
        is_number = isinstance(node.value, ast.Constant) and isinstance(node.value.value, int | float)
        return is_number and not isinstance(node.op, ast.Mult) and not self.unit.has(Trait.ARRAYS)

    def _is_being_made(self, routine: Routine, owner: ast.expr) -> bool:
        if routine not in self.unit.constructors or not isinstance(owner, ast.Name):
            return False
        scope: ast.AST = owner
        while not isinstance(scope := self.unit.parents[scope], ast.FunctionDef | ast.Lambda):
            pass
        return (
            scope is routine.tree and routine.parameters[:1] == [owner.id] and not routine.bindings[owner.id]
        )

    # What no guard can help with

    def _check(self, routine: Routine, node: ast.AST) -> None:
        unit = self.unit
        if (meaning := unit.meaning(node)) is not None and not self._is_well_placed(routine, node, meaning):
            raise routine.refuse(
                node, f"uses {unit.titles[getattr(node, 'id', '')]} in a way that needs replay"
            )
        for name in [node.attr] if isinstance(node, ast.Attribute) else getattr(node, "kwd_attrs", ()):
            if not self._is_known_attribute(routine, node, name):
                raise routine.refuse(node, f"uses the attribute {name}, whose effects are not known")
        if (
            uses.is_lazy(unit, node)
            and uses.reader_of(unit, node) is None
            and not uses.is_consumed(unit, node)
        ):
            self.kept_iterators[node] = self.site(routine, node)
        match node:
            case (
                ast.Subscript(owner, _, ast.Del())
                | ast.Call(ast.Attribute(owner, "pop"), [_, *_])
                | ast.Call(ast.Attribute(owner, "popitem" | "clear"))
            ):
                self.may_delete_keys |= self.class_of(routine, owner) is not Made.LIST
            case ast.Constant(str(text)) if "%(" in text and unit.has(Trait.DEFAULTS):
                raise routine.refuse(node, "may fill a defaultdict by formatting it")
            case ast.Yield() | ast.YieldFrom() if routine.unseen & ~Unseen.ITERATOR:
                raise routine.refuse(node, "gives an iterator in a way that cannot be followed")

    def _is_well_placed(self, routine: Routine, node: ast.AST, meaning: Meaning) -> bool:
        unit, name = self.unit, meaning.library
        parent = unit.parents[node]
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        is_yielded = routine.is_resumable and isinstance(unit.parents[call or node], YIELDS)
        if (callee := unit.routine(meaning)) is not None:
            if callee.is_resumable or meaning.wrapper in (Wrapper.PROGRAM, Wrapper.TABLED):
                return call in unit.callees
            return call is not None or not callee.is_generator
        if name in ("getitem", "itemgetter"):
            return not unit.has(Trait.DEFAULTS)
        if call is None:
            is_alternative = isinstance(parent, ast.Attribute) and parent.attr in library.LAZY_METHODS
            return name not in library.NAMED_ONLY or is_alternative or (name == "fail" and is_yielded)
        if name in library.CHANGING_FUNCTIONS | {"type"}:
            return is_simple(call) and (name != "type" or len(call.args) == 1)
        return name not in library.INSTRUCTIONS or is_yielded

    def _is_known_attribute(self, routine: Routine, node: ast.AST, name: str) -> bool:
        unit, parent = self.unit, self.unit.parents[node]
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        routines = [(meaning, unit.routine(meaning)) for meaning in unit.methods.get(name, ())]
        if any(
            meaning.wrapper is not Wrapper.NONE or (each and each.is_resumable) for meaning, each in routines
        ):
            return call in unit.callees
        match node:
            case ast.MatchClass():
                return not (
                    routines
                    or name in library.CHANGING_METHODS | unit.shape.cached_properties
                    or name[0] == "_"
                )
            case ast.Attribute(owner) if name in _CONSTRUCTORS:
                return (
                    call is not None and routine in unit.constructors and self._is_own_super(routine, owner)
                )
            case ast.Attribute(owner, "format"):
                text = owner.value if isinstance(owner, ast.Constant) else None
                return isinstance(text, str) and not _FIELD_WITH_A_LOOKUP.search(text)
        if name.startswith(("__", "gi_", "cache_", "format_map")):
            return name in _READING_SPECIALS and not unit.has(Trait.DEFAULTS)
        if unit.has(Trait.ARRAYS) and hasattr(sys.modules["numpy"].ndarray, name):
            return _only_reads_array(name, call)
        return name not in library.CLOCK_METHODS or not unit.has(Trait.DATES)

    def _is_own_super(self, routine: Routine, node: ast.expr) -> bool:
        return (
            isinstance(node, ast.Call)
            and self.unit.called(node) == "super"
            and self._is_being_made(routine, node.args[-1])
        )


def _only_reads_array(name: str, call: ast.Call | None) -> bool:
    if call is None:
        return name in library.ARRAY_FIELDS
    is_short = len(call.args) < 2 and not any(isinstance(each, ast.Starred) for each in call.args)
    has_no_output = is_short and all(each.arg in ("axis", "key", "reverse") for each in call.keywords)
    return name in library.ARRAY_READERS | library.CHANGING_METHODS and has_no_output
