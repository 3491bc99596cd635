"""Run the passes over a function, and tie the code that they give to one search."""

import ast
import inspect
import operator
import re
import warnings
from collections.abc import Callable
from time import perf_counter
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from nondet.base.bytecode import nested_codes
from nondet.base.errors import Failure
from nondet.base.layers import Unbound
from nondet.base.locations import Location, defined_at
from nondet.base.truth import truth
from nondet.compiler import sites
from nondet.compiler.restoring.mutators import LAYERS, Table
from nondet.compiler.restoring.survey import survey
from nondet.compiler.sites import Frame, Jump, Site
from nondet.compiler.translation import flow, source, views
from nondet.compiler.translation.barriers import with_barriers
from nondet.compiler.translation.codegen import Blueprint, write_sites
from nondet.compiler.translation.freshness import Freshness
from nondet.compiler.translation.lower import lower
from nondet.compiler.translation.names import ByFacts, Facts, Scope
from nondet.compiler.translation.syntax import Plan, Unresumable, walk
from nondet.engine.arguments import watch
from nondet.engine.instructions import Call
from nondet.engine.options import check_pickable, indexed, remove
from nondet.engine.visits import CallSite


def _pickable(items: Any) -> Any:
    check_pickable(items)
    return indexed(items)


_CONSTANTS: dict[str, Any] = {
    **{
        f"${value.__name__}": value
        for value in (IndexError, NameError, delattr, dict, getattr, id, int, iter, len)
    },
    **{
        f"${value.__name__}": value
        for value in (list, range, set, setattr, slice, tuple, type, operator.setitem)
    },
    **{f"${name}": getattr(sites, name) for name in "CHECK DESCEND FAILED Request TELL".split()},
    "$Unbound": Unbound,
    "$truth": truth,
    **{f"${name}": getattr(views, name) for name in ("listed", "no_dict", "steady", "view", "views")},
    "$DEEP": 1000,
    "$Failure": Failure,
    "$MethodType": MethodType,
    "$apply": operator.call,
    "$bounds": operator.attrgetter("start", "stop"),
    "$containers": frozenset(LAYERS),
    "$discard": set.discard,
    "$enumerate": views.Numbered,
    "$indexed": indexed,
    "$insert": list.insert,
    "$pickable": _pickable,
    "$pop": list.pop,
    "$pop_key": dict.pop,
    "$remove": remove,
    "$reversed": views.backwards,
    "$zip": views.zipped,
}
"""What generated code may name, and every search shares. Calls nested deeper than `$DEEP` go past the guard."""
_PLACEHOLDER = "\0nondet"
_BY_PLACEHOLDER = {_PLACEHOLDER + name: value for name, value in _CONSTANTS.items()}


class _Embedding(ast.NodeTransformer):
    """Turns the names in `_CONSTANTS` into constants of the code. As free variables, each would slow every call."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return (
            ast.copy_location(ast.Constant(_PLACEHOLDER + node.id), node) if node.id in _CONSTANTS else node
        )


class Variant(NamedTuple):
    """What, besides the outer names, the generated code depends on."""

    plan: Plan | None
    is_observed: bool = False
    is_root: bool = False
    """Whether the search was made of this function, so that its closure is not the program's state."""


class Piece(NamedTuple):
    """The code of one site, or of a helper's twin."""

    blueprint: Blueprint
    code: CodeType


def _translate(function: FunctionType, facts: Facts, variant: Variant) -> list[Piece] | Unresumable:
    try:
        tree, owner = source.copy_of(function)
        scope, plan = Scope(tree, function, facts, variant.is_root), variant.plan
        freshness = Freshness(scope)
        if not inspect.isgeneratorfunction(function):
            assert plan is not None
            twin = source.define("$twin", _bare(tree.args), with_barriers(tree.body, scope, freshness, plan))
            return _compile([Blueprint(0, ast.copy_location(twin, tree), (), None)], scope, owner, set())
        scope.check()
        body = lower(scope, freshness, variant.is_observed, plan)
        if plan is not None:
            body = with_barriers(body, scope, freshness, plan)
        blueprints = write_sites(body, scope, flow.analyse(body, scope.parameters), plan, variant.is_observed)
        return _compile(blueprints, scope, owner, scope.cells)
    except Unresumable as refusal:
        return refusal.with_traceback(None)
    except (RecursionError, SyntaxError) as error:  # Python limits how deep blocks nest.
        return Unresumable(f"the function is too intricate ({error})", defined_at(function), "Split it up")


_TRANSLATIONS = ByFacts(_translate)


def translation_of(function: FunctionType, variant: Variant) -> list[Piece]:
    found = _TRANSLATIONS.get(function, variant)
    if isinstance(found, Unresumable):
        raise Unresumable(found.args[0], found.location, found.fix)
    return found


def _bare(arguments: ast.arguments) -> ast.arguments:
    """Drop the defaults and annotations, which belong to the function object."""
    for node in walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    return arguments


def _compile(blueprints: list[Blueprint], scope: Scope, owner: str | None, cells: set[str]) -> list[Piece]:
    """The code's free variables are the original's, its own `cells`, and the `$` names that it only reads."""
    original, definitions = scope.function.__code__, [blueprint.definition for blueprint in blueprints]
    definitions = list(map(_Embedding().visit, definitions))
    names = {node.id for tree in definitions for node in walk(tree) if isinstance(node, ast.Name)}
    given = {name for name in names if name[0] == "$"} | cells
    holder: ast.stmt = source.define("$link", sorted(given), [*definitions])
    if owner is not None:  # Private names get the class's name, whatever underscores lead it.
        within_class = ast.parse(f"class ___{owner}: pass").body[0]
        within_class.body = [holder]  # type: ignore[attr-defined]
        holder = within_class
    free = [name for name in original.co_freevars if name != "__class__"]
    module = ast.Module([ast.copy_location(source.define("$outer", free, [holder]), scope.tree)], [])
    with warnings.catch_warnings(action="ignore"):
        flags = original.co_flags & source.FUTURE
        compiled = compile(ast.fix_missing_locations(module), original.co_filename, "exec", flags, True)
    codes = {code.co_name: code for code in nested_codes(compiled)}
    return [
        Piece(blueprint, _finished(codes[blueprint.definition.name], original)) for blueprint in blueprints
    ]


def _finished(code: CodeType, original: CodeType) -> CodeType:
    """Give generated functions their constants, and the program's name for tracebacks."""
    constants = tuple(_finished_constant(constant, original) for constant in code.co_consts)
    if code.co_name.startswith("$"):
        return code.replace(co_consts=constants, co_name=original.co_name, co_qualname=original.co_qualname)
    return code.replace(co_consts=constants, co_qualname=f"{original.co_qualname}.<locals>.{code.co_name}")


def _finished_constant(constant: object, original: CodeType) -> object:
    if isinstance(constant, CodeType):
        return _finished(constant, original)
    return _BY_PLACEHOLDER.get(constant, constant) if type(constant) is str else constant


class Linker:
    """Makes the sites and twins of one search. `provide` gives the cell of each `$` name that is the search's own."""

    def __init__(self, plan: Plan | None, is_observed: bool, provide: Callable[[str], CellType]) -> None:
        self._plan, self._is_observed = plan, is_observed
        self._cells = Table(provide)
        self.seconds = 0.0
        """The time that the passes have taken."""

    def _translation(self, function: FunctionType, variant: Variant) -> list[Piece]:
        started = perf_counter()
        found = translation_of(function, variant)
        self.seconds += perf_counter() - started
        return found

    def start_of(self, function: FunctionType, is_root: bool) -> Site:
        """Return the site that takes a tuple of the function's parameters."""
        pieces = self._translation(function, Variant(self._plan, self._is_observed, is_root))
        names = {name for piece in pieces for name in piece.code.co_freevars if name[0] != "$"}
        if not (own := names.difference(function.__code__.co_freevars)):
            return self._new_sites(function, pieces, own)

        def start_anew(arguments: Any, frame: Frame, level: int) -> Jump:
            return self._new_sites(function, pieces, own), arguments, frame

        return Site(start_anew)  # Each call needs cells of its own, and so functions of its own.

    def _new_sites(self, function: FunctionType, pieces: list[Piece], own_cells: set[str]) -> Site:
        variables = _closure_of(function) | {name: CellType() for name in own_cells}
        cells, sites = dict(variables), []
        for blueprint, _ in pieces:
            location = Location(function.__code__.co_filename, blueprint.definition.lineno)
            sites.append(site := Site(None, location, blueprint.names, blueprint.kind))
            site.cells = variables
            site.call_site = CallSite(id(function.__code__), location.line, blueprint.definition.col_offset)
            cells[f"$site{blueprint.number}"], cells[f"$run{blueprint.number}"] = CellType(site), CellType()
        for site, (blueprint, code) in zip(sites, pieces, strict=True):
            site.run = cells[f"$run{blueprint.number}"].cell_contents = self._link(function, code, cells)
            site.step = site.run if blueprint.kind is None else None
        return sites[0]

    def twin_of(self, function: FunctionType) -> FunctionType:
        """Return a helper with barriers."""
        [piece] = self._translation(function, Variant(self._plan))
        twin = self._link(function, piece.code, _closure_of(function))
        twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        return twin

    def _link(self, function: FunctionType, code: CodeType, cells: dict[str, CellType]) -> FunctionType:
        closure = tuple([cells[name] if name in cells else self._cells[name] for name in code.co_freevars])
        return FunctionType(code, function.__globals__, closure=closure)


def _closure_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _text_of(definition: ast.FunctionDef) -> str:
    return re.sub(rf"'{re.escape(repr(_PLACEHOLDER)[1:-1])}([$\w]+)'", r"\1", ast.unparse(definition))


def listing(call: Call) -> str:
    """Return the source of what a search's program compiles to, after a line on how its state is restored."""
    world = survey(call, watch(call) or ())
    how = "barriers log each change" if world.plan else f"snapshots find the changes, since {world.obstacle}"
    pieces = translation_of(call.function, Variant(world.plan, is_root=True))  # type: ignore[arg-type]
    return "\n\n".join([f"# Here {how}.", *(_text_of(piece.blueprint.definition) for piece in pieces)])
