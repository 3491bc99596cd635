"""Branch on a model with ordinary `choice`. Building and propagating go through `record`, so run once."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Self

from nondet import Nondet, UsageError, choice, cost, fail, nondet, record
from nondet.domains.model import Model
from nondet.domains.variables import Domains, Variable


class _State:
    """The domains after propagation, and the variable to branch on next. Nothing changes one."""

    __nondet_constant__ = True

    def __init__(self, model: Model, shape: Any, domains: Domains) -> None:
        domains._settle()
        self.model, self.shape, self.bits = model, shape, domains._bits
        self.variable = _most_constrained(model, self.bits)
        if (
            self.variable is None and model._network.expensive
        ):  # in case one reads a variable that it did not list
            domains._queue.update(model._network.expensive)
            domains._settle()
        self.options = () if self.variable is None else domains[self.variable]
        self.floor = sum(min(domains[variable]) for variable in model._costs) if model._costs else None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def assign(self, value: Any) -> "_State":
        assert self.variable is not None
        domains = Domains(self.model._network, self.bits.copy())
        domains._narrow(self.variable._slot, self.variable._masks[value])
        return _State(self.model, self.shape, domains)

    vars(assign)["__nondet_repeatable__"] = True

    def filled(self, read: Callable[[tuple[Any, ...]], Any]) -> Any:
        domains = Domains(self.model._network, self.bits)
        return _substitute(self.shape, lambda variable: read(domains[variable]))


def _start(rules: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> _State:
    model = Model()
    shape, network = rules(model, *args, **kwargs), model._network
    network.sealed = True
    for slot, _, _ in model._decisions:
        if not network.initial[slot]:
            fail(f"{network.names[slot]} has no values")
    domains = Domains(network, network.initial.copy())
    domains._queue.update(range(len(network.propagators)))
    domains._log += range(len(network.initial))
    return _State(model, shape, domains)


vars(_start)["__nondet_repeatable__"] = True


def _most_constrained(model: Model, bits: list[int]) -> Variable[Any] | None:
    """Return the first variable with the fewest values left, of those that have a choice."""
    best, fewest, last = None, float("inf"), len(model._network.bits)
    for slot, blank, variable in model._decisions:
        left = bits[slot]
        if left & (left - 1):
            count = left.bit_count() + last if left & blank else left.bit_count()
            if count < fewest:
                if count == 2:
                    return variable
                best, fewest = variable, count
    return best


def _substitute(shape: Any, value_of: Callable[[Variable[Any]], Any]) -> Any:
    if isinstance(shape, Variable):
        return value_of(shape)
    if isinstance(shape, dict):
        _refuse_variables(shape, "a dict's keys")
        return {key: _substitute(part, value_of) for key, part in shape.items()}
    if isinstance(shape, list | tuple):
        parts = [_substitute(part, value_of) for part in shape]
        return getattr(shape, "_make", list if isinstance(shape, list) else tuple)(parts)
    if dataclasses.is_dataclass(shape) and not isinstance(shape, type):
        names = [field.name for field in dataclasses.fields(shape) if field.init]
        return dataclasses.replace(
            shape, **{name: _substitute(getattr(shape, name), value_of) for name in names}
        )
    if isinstance(shape, Iterator):
        raise UsageError("the rules returned an iterator: make it a list")
    if isinstance(shape, Collection) and not isinstance(shape, str | range):
        _refuse_variables(shape, f"a {type(shape).__name__}")
    _refuse_variables(getattr(shape, "__dict__", {}).values(), f"a {type(shape).__name__}")
    return shape


def _refuse_variables(parts: Iterable[object], holder: str) -> None:
    if any(isinstance(part, Variable) for part in parts):
        raise UsageError(f"the rules returned variables in {holder}: use a list, tuple, dict or dataclass")


@nondet
def solve(rules: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Nondet[Any]:
    """A program with one solution for each way to give every variable a value.

    `rules(model, *args)` makes variables, states rules, and returns variables in lists, tuples, dicts or
    dataclasses. A solution is that structure, with values in their place.

    >>> def rules(model, total):
    ...     dice = [model.variable(range(1, 7)) for _ in range(2)]
    ...     model.sum(dice, equals=total)
    ...     return dice
    >>> solve(rules, 11).all()
    [[5, 6], [6, 5]]
    """
    state = yield record(_start, rules, args, kwargs)
    while state.variable is not None:
        if state.floor is not None:
            yield cost(0, state.floor)
        value = yield choice(state.options)
        state = yield record(state.assign, value)
    if state.floor is not None:
        yield cost(state.floor)
    return state.filled(_only)


def _only(values: tuple[Any, ...]) -> Any:
    return values[0]


def deduce(rules: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Propagate without any search. Return what `rules` does, with a tuple of the values left in place of
    each variable, or raise `NoSolution` if that already shows there is none.

    >>> def rules(model):
    ...     dice = [model.variable(range(1, 7)) for _ in range(2)]
    ...     model.sum(dice, equals=11)
    ...     return dice
    >>> deduce(rules)
    [(5, 6), (5, 6)]
    """

    def deduction() -> Any:
        return _start(rules, args, kwargs).filled(tuple)

    return nondet(deduction)().first()
