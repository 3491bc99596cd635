"""What a tabled program does when it is called."""

import functools
from collections.abc import Callable
from typing import Any

from nondet.base.plain import in_order
from nondet.engine.calls import SearchedApart
from nondet.engine.context import Context
from nondet.engine.instructions import Nondet, choice, cost, current
from nondet.engine.semantics import InternalCall
from nondet.engine.weights import Results
from nondet.tabling.solver import Solver
from nondet.tabling.tables import Answer, Goal, Tables, key_of


class Tabled(SearchedApart):
    """Stands in for the function of a tabled program, so that engines call it like any other."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)

    @property
    def __code__(self) -> object:
        """This lets messages name the program's line."""
        return getattr(self.__wrapped__, "__code__", None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        goal, host = Goal(self.__wrapped__, args, kwargs), current.host
        if type(host) is Context and (solver := host.plugins.find(Solver)) is not None:
            return solver.call(goal)
        return _choosing(InternalCall(functools.partial(_offer, goal)))


class Offer:
    """A finished call as untabled programs see it. Its order does not depend on how the results were found."""

    __nondet_constant__ = True

    def __init__(self, goal: Goal, answers: list[Answer]) -> None:
        self._goal = goal
        self.answers = {answer.value: answer for answer in answers}
        self.results = Results(in_order(self.answers) or ())
        self.results.chances = [self.answers[result].ways for result in self.results]

    def __str__(self) -> str:
        return str(self._goal)


def _choosing(internal_call: InternalCall) -> Nondet[Any]:
    offer = yield internal_call
    result = yield choice(offer.results, offer)
    if price := offer.answers[result].cost:
        yield cost(price)
    return result


def _offer(goal: Goal) -> Offer:
    context, key = current.host, key_of(goal)
    assert isinstance(context, Context)
    tables = context.plugins.find(Tables) or context.attach(Tables())
    try:
        offer: Offer | None = tables.offers.get(key)
    except TypeError:
        raise goal.unhashable() from None
    if offer is None:
        if key not in tables.entries:
            Solver(context, tables).solve(goal, key)
        offer = tables.offers[key] = Offer(goal, tables.entries[key])
    return offer
