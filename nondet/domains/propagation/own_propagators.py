"""What a user's own propagator is given, and how it is run."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

from nondet.base.errors import UsageError
from nondet.domains.modelling.alphabet import Mask
from nondet.domains.modelling.expressions import Variable
from nondet.domains.modelling.rules import Broken, OwnPropagator
from nondet.domains.propagation.layout import Layout
from nondet.domains.propagation.network import Contradiction, Propagation, Propagator
from nondet.domains.propagation.stores import Interval, Listed, Store
from nondet.engine.instructions import fail

T = TypeVar("T", bound=Hashable)


class Domains:
    """What the variables may still be, as a propagator sees it.

    >>> def rules(model):
    ...     x = model.variable('abc')
    ...     model.propagator(lambda domains: domains.keep(x, [v for v in domains[x] if v < 'c']), [x])
    ...     return x
    >>> deduce(rules)
    ('a', 'b')
    """

    __slots__ = ("_cells", "_layout", "_propagation", "_rule", "_stores")

    def __init__(self, layout: Layout, propagation: Propagation, rule: OwnPropagator) -> None:
        self._layout, self._propagation, self._rule = layout, propagation, rule
        self._stores, self._cells = layout.stores, propagation.cells

    def __getitem__(self, variable: Variable[T]) -> tuple[T, ...]:
        """Return the values that are left, in their first order. More than 200,000 come as a range."""
        try:
            store = self._stores[variable]
        except (KeyError, TypeError):
            store = self._store(variable)
        if store.pair:  # Attributes that are flags get read very often.
            mask, other_mask, first, second, both = store.pair
            left = self._cells[store.slot]
            return (both if left & other_mask else first) if left & mask else second  # type: ignore[no-any-return]
        return store.values(self._cells)  # type: ignore[return-value]

    def keep(self, variable: Variable[T], values: Iterable[T] | Mask) -> None:
        """Narrow a variable to these values. The branch fails if none is left.

        >>> def rules(model):
        ...     x = model.variable('abc')
        ...     model.propagator(lambda domains: domains.keep(x, ['b', 'z']), [x])
        ...     return x
        >>> deduce(rules)
        ('b',)
        """
        store = self._store(variable)
        try:
            store.keep(self._propagation, self._selection(store, values))
        except Contradiction:
            fail(Broken(self._rule))

    def remove(self, variable: Variable[T], values: Iterable[T] | Mask) -> None:
        """Rule these values out. The branch fails if none is left.

        >>> def rules(model):
        ...     x = model.variable('abc')
        ...     model.propagator(lambda domains: domains.remove(x, ['b']), [x])
        ...     return x
        >>> deduce(rules)
        ('a', 'c')
        """
        try:
            if type(values) is Mask and type(store := self._stores.get(variable)) is Listed:
                if lost := values & (left := self._cells[store.slot]):
                    self._propagation.narrow(store.slot, left ^ lost)
            else:
                store = self._store(variable)
                store.remove(self._propagation, self._selection(store, values))
        except Contradiction:
            fail(Broken(self._rule))

    def _store(self, variable: object) -> Store:
        if not isinstance(variable, Variable) or variable.of_problem is not self._layout.problem:
            raise foreign(variable)
        if (root := variable.root_variable) is not variable and isinstance(self._stores[root], Interval):
            raise UsageError(f"make the attribute {variable} while the rules are stated, not in the search")
        return self._layout.store(variable)

    def _selection(self, store: Store, values: Iterable[Any] | Mask) -> Any:
        own = store.masks if isinstance(store, Listed) else ()
        if isinstance(values, str | bytes) or (isinstance(values, tuple | frozenset) and values in own):
            raise UsageError(f"expected several values, and this looks like one: write [{values!r}]")
        if not isinstance(values, int):
            return store.select(values)
        if type(values) is Mask and isinstance(store, Interval):
            return store.select(self._layout.problem.alphabet.values_in(values))
        if type(values) is not Mask or type(store) is not Listed:
            raise UsageError(
                f"expected values, such as [{values}]. A mask serves only a variable that is no attribute"
            )
        return values


def own_propagator(rule: OwnPropagator, layout: Layout) -> Propagator:
    def propagate(propagation: Propagation) -> None:
        if propagation.runs_users_code and type(rule.function(Domains(layout, propagation, rule))) is bool:
            message = "a propagator's result is not used: call require(condition) in it"
            raise UsageError(message, rule.location)

    return propagate


def foreign(variable: object) -> UsageError:
    return UsageError(
        f"expected a variable of this model, not {variable!r}. Make one with model.variable(values)"
    )
