"""Branch on a model with ordinary `choice`, so that every strategy, limit and report works on it.

A program is replayed from its start for each branch, which would state the rules and propagate again at every level.
So both go through `record`: they run once, and a replay is handed their result, a `Stage`. A stage never changes and
says so, so `record` shares it and does not copy it. The invariant is that a stage's options follow from the rules and
the options taken, and from nothing else. That is why a path with no records can simply make the calls again, and why a
pickled stage can leave out its domains: `_restored` propagates its way back to them if the search has to go on.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Concatenate, NamedTuple, ParamSpec

from nondet.base.errors import ReplayError, UsageError
from nondet.domains.model import Model, stated
from nondet.domains.modelling.evaluation import presented
from nondet.domains.modelling.expressions import Expression, Variable
from nondet.domains.modelling.rules import Problem
from nondet.domains.modelling.shapes import expressions_in, substitute
from nondet.domains.modelling.values import MAX_LISTED
from nondet.domains.propagation.building import Built
from nondet.domains.propagation.network import Cells
from nondet.domains.propagation.nodes import Node, first_propagation
from nondet.domains.propagation.stages import Beaten, Label, Stage
from nondet.engine.instructions import Nondet, choice, cost, fail, record
from nondet.search.program import nondet

P = ParamSpec("P")


class _Source(NamedTuple):
    """A call of the function that states the rules."""

    rules: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def problem(self) -> Problem:
        problem = stated(*self)
        for variable in problem.variables:
            if not variable.given_values:
                fail(Label(f"{variable.shown_as} has no values", variable.made_at))
        return problem


# Pickled paths hold the names of the next two functions.


def _start(source: _Source) -> Stage:
    return Node.root(Built(source.problem()))


def assign(source: _Source, taken: tuple[Any, ...], heeds_bound: bool = True) -> Stage:
    """Return the stage after the last option. `taken` holds a stage, its option, and what was taken before."""
    stage, option, _ = taken
    node = stage if isinstance(stage, Node) else _restored(source, taken)
    return node.after(
        option if node is stage else node.options[_position(stage.options, option)], heeds_bound
    )


def _restored(source: _Source, taken: tuple[Any, ...]) -> Node:
    """A pickled stage holds no domains, so go the way to it again."""
    way = []
    while taken:
        stage, option, taken = taken
        way.append((stage, option))
    node, position = None, 0
    for stage, option in reversed(way):
        if stage.node is None and node is None:
            stage.node = Node.root(Built(stage.problem or source.problem()))
        elif stage.node is None and node is not None:
            stage.node = node.after(node.options[position], heeds_bound=False)
        node, position = stage.node, _position(stage.options, option)
        if len(node.options) != len(stage.options):
            raise ReplayError("this path was stored with other rules, or with rules that pruned otherwise")
    assert isinstance(node, Node)
    return node


vars(_start)["__nondet_repeatable__"] = vars(assign)["__nondet_repeatable__"] = True


def _position(options: Sequence[Any], option: Any) -> int:
    same = [place for place, each in enumerate(options) if each is option]
    return same[0] if same else options.index(option)


@nondet
def solve(rules: Callable[Concatenate[Model, P], Any], /, *args: P.args, **kwargs: P.kwargs) -> Nondet[Any]:
    """A program with one solution for each way to give every variable a value.

    `rules(model, *args)` makes variables, states rules, and returns variables or expressions in lists,
    tuples, dicts or dataclasses. A solution is that structure, with values in their place.

    >>> def rules(model, total):
    ...     dice = [model.variable(range(1, 7)) for _ in range(2)]
    ...     model.add(sum(dice) == total)
    ...     return dice
    >>> solve(rules, 11).all()
    [[5, 6], [6, 5]]
    """
    source = _Source(rules, args, kwargs)
    stage = yield record(_start, source)
    taken: tuple[Any, ...] = ()
    while stage.options:
        if stage.floor is not None:
            yield cost(0, stage.floor)
        taken = stage, (yield choice(stage.options, stage.label)), taken
        stage = yield record(assign, source, taken)
        if type(stage) is Beaten:
            # This ends the branch, unless it is replayed in a search with no bound.
            yield cost(0, stage.floor)
            stage = yield record(assign, source, taken, False)
    if stage.floor is not None:
        yield cost(stage.floor)
    return stage.solution()


def deduce(rules: Callable[Concatenate[Model, P], Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
    """Propagate without any search. Return what `rules` does, with a tuple of the values left in place of
    each variable, or raise `NoSolution` if that already shows there is none.

    >>> def rules(model):
    ...     dice = [model.variable(range(1, 7)) for _ in range(2)]
    ...     model.add(sum(dice) == 11)
    ...     return dice
    >>> deduce(rules)
    [(5, 6), (5, 6)]
    """

    def deduction() -> Any:
        problem = _Source(rules, args, kwargs).problem()
        watched = [each for each in expressions_in(problem.shape) if not isinstance(each, Variable)]
        built = Built(problem, watched)
        cells = first_propagation(built).cells
        return substitute(problem.shape, lambda expression: _values_left(built, expression, cells))

    return nondet(deduction)().first()


def _values_left(built: Built, expression: Expression, cells: Cells) -> Sequence[Any]:
    if isinstance(expression, Variable):
        return built.layout.store(expression).values(cells)
    linear, scale = built.forms[expression]
    wholes: Sequence[int] = [linear.constant]
    for atom, factor in linear.terms.items():
        numbers = built.layout.numeric(atom).numbers(cells)[:: 1 if factor > 0 else -1]
        if isinstance(numbers, range):
            start, stop = (linear.constant + factor * end for end in (numbers.start, numbers.stop))
            wholes = range(start, stop, factor * numbers.step)
        else:
            wholes = [linear.constant + factor * number for number in numbers]
    if not wholes[MAX_LISTED:]:
        return tuple([presented(expression, Fraction(whole, scale)) for whole in wholes])
    if scale != 1:
        raise UsageError(f"{expression!r} has too many fractions left to list: return a whole multiple of it")
    return wholes
