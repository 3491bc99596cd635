"""Which containers a routine has to itself, so that a change to one needs no check, or need not be undone."""

import ast
import enum

from nondet.compiler.proof.shape import Trait
from nondet.compiler.proof.syntax import SET_OPERATORS, blocks, has_yield, heads, name_bound_by, walk
from nondet.compiler.proof.unit import Routine, Unit
from nondet.compiler.proof.uses import Lending, is_built_in_method

_OWN_OPERATORS = Trait.OPERATORS | Trait.ARRAYS


class Made(enum.Enum):
    """The class of a container that an expression has just made."""

    LIST = enum.auto()
    DICT = enum.auto()
    SET = enum.auto()
    OTHER = enum.auto()


_BY_FUNCTION: dict[str | None, Made] = {
    **dict.fromkeys(["list", "sorted"], Made.LIST),
    "dict": Made.DICT,
    "set": Made.SET,
    **dict.fromkeys(["bytearray", "deque", "Counter", "OrderedDict", "defaultdict"], Made.OTHER),
}


def made_by(unit: Unit, node: ast.AST | None) -> Made | None:
    """Return None unless the value is sure to be new, or to be one that cannot change."""
    match node:
        case ast.List() | ast.ListComp():
            return Made.LIST
        case ast.Dict() | ast.DictComp():
            return Made.DICT
        case ast.Set() | ast.SetComp():
            return Made.SET
        case _ if unit.called(node) in _BY_FUNCTION:
            return _BY_FUNCTION[unit.called(node)]
        case _ if unit.has(_OWN_OPERATORS):
            return None
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):
            return Made.LIST if Made.LIST in (made_by(unit, left), made_by(unit, right)) else None
        case ast.Subscript(slice=ast.Slice()) if not unit.has(Trait.DEFAULTS):
            return Made.OTHER
        case ast.Call(ast.Attribute(attr="copy"), []) if is_built_in_method(unit, "copy"):
            return Made.OTHER
    return None


class Ownership:
    """What is known of the variables of one routine."""

    def __init__(self, unit: Unit, routine: Routine, lending: Lending) -> None:
        self._unit, self._routine = unit, routine
        self.classes = {
            name: made for name in routine.variables if (made := self._class_of(name)) is not None
        }
        """The variables that only ever hold containers which were made for them."""
        self.private = {
            name
            for name in self.classes
            if routine.is_resumable and lending.only_lends(routine, name, may_change=True)
        }
        """Those among them whose containers nothing else refers to."""
        self._fresh_at: dict[ast.AST, frozenset[str]] = {}
        self._follow(routine.tree.body, frozenset())

    def is_fresh(self, node: ast.AST, variable: str) -> bool:
        """Tell whether a variable, as a node sees it, holds something that was made since the last choice."""
        while node not in self._fresh_at:
            if isinstance(node := self._unit.parents[node], ast.Lambda | ast.GeneratorExp):
                return False
        return variable in self._fresh_at[node]

    def is_immutable(self, variable: str) -> bool:
        """Tell a variable that only ever holds numbers, strings or tuples, so that `+=` cannot change an object."""
        values = self._values(variable)
        if values is None or self._unit.has(_OWN_OPERATORS):
            return False
        for binding in self._routine.bindings[variable]:
            match self._unit.parents[binding]:
                case ast.AugAssign(op=ast.Mult(), value=factor) if not isinstance(factor, ast.Constant):
                    return False  # A number times a list is a list.
                case ast.AugAssign(op=op) if isinstance(op, SET_OPERATORS) and not all(
                    map(self._is_number, values)
                ):
                    return False  # Any iterable makes a set with the keys of a dict.
        return all(
            isinstance(value, ast.Constant | ast.Tuple | ast.JoinedStr)
            or self._unit.called(value) in ("len", "int", "float", "str", "tuple", "frozenset")
            for value in values
        )

    def _is_number(self, value: ast.expr) -> bool:
        return isinstance(getattr(value, "value", None), int | float) or self._unit.called(value) in (
            "len",
            "int",
            "float",
        )

    def _values(self, variable: str) -> list[ast.expr] | None:
        """Return what is assigned to a variable, if it gets its values in no other way but that and augmenting."""
        if variable in self._routine.parameters or variable not in self._routine.bindings:
            return None
        values = []
        for binding in self._routine.bindings[variable]:
            match self._unit.parents[binding]:
                case ast.Assign(targets, value) if len(targets) == 1 or isinstance(value, ast.Constant):
                    values.append(value)
                case ast.AugAssign() if not self._unit.has(_OWN_OPERATORS):
                    pass
                case _:
                    return None
        return values

    def _class_of(self, variable: str) -> Made | None:
        classes = {made_by(self._unit, value) for value in self._values(variable) or ()}
        if None in classes or not classes:
            return None
        return classes.pop() if len(classes) == 1 else Made.OTHER

    def _follow(self, block: list[ast.stmt], fresh: frozenset[str]) -> frozenset[str]:
        for statement in block:
            is_straight = isinstance(statement, ast.If | ast.Match)
            parts = heads(statement) if is_straight else [statement]
            target = _new_target(statement)
            fresh = frozenset() if has_yield(*parts) else fresh - self._rebound(parts, target)
            self._fresh_at[statement] = fresh
            start = frozenset() if isinstance(statement, ast.FunctionDef) else fresh
            ends = [self._follow(inner, start) for inner in blocks(statement)]
            if is_straight:
                fresh = frozenset.intersection(*ends, *([fresh] if isinstance(statement, ast.Match) else []))
            elif target is not None:
                # Part of a value that has a yield in it may have been made before that choice, but not the whole.
                is_new = made_by(self._unit, getattr(statement, "value", None)) is not None
                fresh = fresh | {target.id} if is_new else fresh - {target.id}
        return fresh

    def _rebound(self, parts: list[ast.AST] | list[ast.stmt], but: ast.Name | None) -> set[str | None]:
        keeps_object = not self._unit.has(_OWN_OPERATORS)
        return {
            name_bound_by(node)
            for node in walk(*parts)
            if node is not but and not (keeps_object and isinstance(self._unit.parents[node], ast.AugAssign))
        }


def _new_target(statement: ast.stmt) -> ast.Name | None:
    match statement:
        case ast.Assign([ast.Name() as target]):
            return target
    return None
