"""`Model`: where variables are made and rules are stated."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, TypeVar

from nondet import Nondet, UsageError, choice, nondet
from nondet.domains import propagators
from nondet.domains.variables import Domains, Mask, Network, Propagator, Variable, foreign, hashable

T = TypeVar("T", bound=Hashable)

_NO_BLANK: Any = object()


class Model:
    """`solve` and `deduce` make one, and pass it to the function that states the rules.

    >>> solve(lambda model: model.variable('ab')).all()
    ['a', 'b']
    """

    def __init__(self) -> None:
        self._network = Network()
        self._decisions: list[tuple[int, int, Variable[Any]]] = []  # slot, bit of the blank, variable
        self._costs: list[Variable[Any]] = []

    def variable(self, values: Iterable[T], name: object = None, *, blank: T = _NO_BLANK) -> Variable[T]:
        """Return a variable that takes one of these hashable values. Branches try them in this order.

        A variable that can still take its `blank` value, such as "empty", is branched on after all others.

        >>> def rules(model):
        ...     return model.variable('ab', name='letter'), model.variable([7])
        >>> solve(rules).all()
        [('a', 7), ('b', 7)]
        """
        if isinstance(values, set | frozenset):
            values = nondet(_any_of)(values).all()  # in the order that is the same in every process
        elif not isinstance(values, Iterable):
            raise UsageError(f"a variable needs an iterable of values, not {values!r}")
        variable = self._stored(values, f"variable {len(self._decisions) + 1}" if name is None else str(name))
        if blank is not _NO_BLANK and blank not in variable._masks:
            raise UsageError(f"the blank {blank!r} is not among the variable's values")
        self._decisions.append((variable._slot, variable._masks.get(blank, 0), variable))
        return variable

    def _stored(self, values: Iterable[T], name: str) -> Variable[T]:
        self._check([])
        bits, listed = self._network.bits, list(values)
        try:
            masks = {value: bits.get(value) or bits.setdefault(value, 1 << len(bits)) for value in listed}
        except TypeError:
            list(map(hashable, listed))
            raise
        return Variable(self._network, self._network.add_slot(sum(masks.values()), name), masks)

    def all_different(self, variables: Iterable[Variable[Any]], *, interchangeable: bool = False) -> None:
        """No two variables take the same value.

        If they are `interchangeable`, each set of values is one solution, whichever variable has which.
        They must then have the same values, and no rule may tell them apart.

        >>> def rules(model):
        ...     model.all_different(pair := [model.variable('ab'), model.variable('ab')])
        ...     return pair
        >>> solve(rules).all()
        [['a', 'b'], ['b', 'a']]
        """
        stored = list(map(self._with_domain, self._check(variables)))
        slots = [variable._slot for variable in stored]
        if len(set(slots)) < len(slots):
            raise UsageError("all_different is given one variable twice, and it cannot differ from itself")
        if interchangeable and len({self._network.initial[slot] for slot in slots}) > 1:
            raise UsageError("interchangeable variables must have the same values")
        self._post(
            propagators.ascending(slots) if interchangeable else propagators.all_different(slots), stored
        )

    def sum(
        self,
        variables: Iterable[Variable[Any]],
        equals: float | Variable[Any] | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """The variables' values, which are numbers, add up to this. True counts as 1.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.sum([x, y], equals=3)
        ...     return x, y
        >>> solve(rules).all()
        [(1, 2), (2, 1)]
        """
        if (equals is None) == (at_least is None and at_most is None):
            raise UsageError("sum needs either a total, or at_least or at_most")
        if isinstance(at_least, Variable) or isinstance(at_most, Variable):
            raise UsageError(
                "at_least and at_most are numbers. Add the variable's negative attribute to the terms"
            )
        listed = self._check(variables)
        if isinstance(equals, Variable):
            listed, equals = self._check([*listed, equals.attribute(lambda value: -_exact(value))]), 0
        least, most = (at_least, at_most) if equals is None else (equals, equals)
        terms = [(v._slot, sorted((_exact(value), mask) for value, mask in v._masks.items())) for v in listed]
        bounds = -math.inf if least is None else _exact(least), math.inf if most is None else _exact(most)
        self._post(propagators.bounded_sum(terms, *bounds), listed)

    def table(self, variables: Iterable[Variable[Any]], rows: Iterable[Sequence[Any]]) -> None:
        """The variables' values, in order, are one of these rows.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.table([x, y], [(0, 2), (1, 1), (5, 0)])
        ...     return x, y
        >>> solve(rules).all()
        [(0, 2), (1, 1)]
        """
        listed, allowed = self._check(variables), list(rows)
        for row in allowed:
            if not isinstance(row, Sequence) or len(row) != len(listed):
                raise UsageError(f"each row of this table needs {len(listed)} values, unlike {row!r}")
        self._post(propagators.table(listed, allowed), listed)

    def require(self, predicate: Callable[..., object], variables: Iterable[Variable[Any]]) -> None:
        """`predicate(*values)` is true of the variables' values. It prunes once few combinations are left.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.require(lambda a, b: a > b + 1, [x, y])
        ...     return x, y
        >>> solve(rules).all()
        [(2, 0)]
        """
        listed = self._check(variables)
        if not _is_plain_function(predicate) or not listed:
            raise UsageError(
                "require needs a plain function and its variables: model.require(lambda a, b: a < b, [x, y])"
            )
        self._post(propagators.predicate(predicate, listed), listed)

    def channel(self, pieces: Iterable[Variable[Any]], places: Iterable[Variable[Any]]) -> None:
        """Link two views: some piece takes a value exactly when every place that has that value takes it.

        A place's values that no piece has, such as "empty", are not linked.

        >>> def rules(model):
        ...     domino = model.variable(['left', 'right'])
        ...     squares = [model.variable(v) for v in (['left', ''], ['left', 'right'], ['right', ''])]
        ...     model.channel([domino], squares)
        ...     return squares
        >>> solve(rules).all()
        [['left', 'left', ''], ['', 'right', 'right']]
        """
        sides = [list(map(self._with_domain, self._check(side))) for side in (pieces, places)]
        network = self._network
        of_pieces, of_places = ({network.initial[variable._slot] for variable in side} for side in sides)
        unrelated = of_pieces - {0} and of_places and not any(a & b for a in of_pieces for b in of_places)
        if unrelated or (len(sides[1]) > 1 and len(of_places) == 1 and of_pieces == of_places):
            raise UsageError(
                "channel links the values that two views share, not a variable's position with a value. "
                "To say that x[i] == j when y[j] == i, give both sides the pairs (i, j) for values"
            )
        memory = network.add_slot(0, "")
        network.add_slot(0, "")
        left, right = ([variable._slot for variable in side] for side in sides)
        self._post(propagators.channel(left, right, network.initial, memory), sides[0] + sides[1])

    def propagator(self, function: Callable[[Domains], object], variables: Iterable[Variable[Any]]) -> None:
        """Call `function(domains)` at the start, and whenever one of these variables loses a value.

        It narrows variables, or calls `fail` or `require`. It must reject the variables' values, at the
        latest when each has only one, and may depend on nothing but `domains`.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.propagator(lambda domains: domains.keep(y, [v + 2 for v in domains[x]]), [x, y])
        ...     return x, y
        >>> solve(rules).all()
        [(0, 2)]
        """
        if not _is_plain_function(function):
            raise UsageError(
                f"a propagator is a function of the domains that does not yield, unlike {function!r}"
            )
        self._post(function, self._check(variables), expensive=True)

    def mask(self, values: Iterable[Hashable]) -> Mask:
        """Prepare values for a propagator that rules out many at a time.

        >>> def rules(model):
        ...     x, odd = model.variable(range(4)), model.mask([1, 3])
        ...     model.propagator(lambda domains: domains.remove(x, odd), [x])
        ...     return x
        >>> solve(rules).all()
        [0, 2]
        """
        bits = self._network.bits
        return Mask(sum({bits.get(value) or bits.setdefault(value, 1 << len(bits)) for value in values}))

    def cost(self, variables: Iterable[Variable[Any]]) -> None:
        """Add these variables' values, 0 or more, to a solution's cost, for `best` and `best_first`.

        >>> def rules(model):
        ...     model.cost([price := model.variable([5, 2, 9])])
        ...     return price
        >>> solve(rules).best()
        2
        """
        listed = self._check(variables)
        if any(_exact(value) < 0 for variable in listed for value in variable._masks):
            raise UsageError("a cost cannot be negative. To maximise a gain, charge what each value forgoes")
        self._costs += listed

    def _check(self, variables: Iterable[Variable[Any]]) -> list[Variable[Any]]:
        if self._network.sealed:
            raise UsageError("the search has begun, so the model can no longer change")
        if isinstance(variables, Variable | set | frozenset):
            raise UsageError(f"expected a list of variables, not {variables!r}")
        listed = list(variables)
        for variable in listed:
            if not isinstance(variable, Variable) or variable._network is not self._network:
                raise foreign(variable)
        return listed

    def _with_domain(self, variable: Variable[T]) -> Variable[T]:
        """Give an attribute a domain of its own, for constraints that compare values by their bits."""
        if not variable._is_attribute:
            return variable
        stored = self._stored(variable._masks, repr(variable)[1:-1])
        self.table([variable, stored], [(value, value) for value in variable._masks])
        return stored

    def _post(self, propagator: Propagator, variables: list[Variable[Any]], expensive: bool = False) -> None:
        network = self._network
        number = len(network.propagators)
        network.propagators.append(propagator)
        if expensive:
            network.expensive.add(number)
        for variable in variables:
            if variable._is_attribute and len(variable._masks) <= 4:
                for mask in variable._masks.values():
                    network.on_loss[variable._slot].setdefault(mask, []).append(number)
            else:
                network.on_change[variable._slot].append(number)


def _exact(value: Any) -> Any:
    """Take a float as a decimal of 15 digits, so that 0.1 and 0.2 make 0.3."""
    if isinstance(value, int):
        return int(value)
    if not isinstance(value, Real | Decimal) or not math.isfinite(value):
        raise UsageError(
            f"only finite numbers add up, not {value!r}. Use variable.attribute(function) to get one"
        )
    return Fraction(f"{value:.15g}" if isinstance(value, float) else str(value))


def _any_of(values: Iterable[Any]) -> Nondet[Any]:
    return (yield choice(values))


def _is_plain_function(function: object) -> bool:
    return callable(function) and not inspect.isgeneratorfunction(inspect.unwrap(function))
