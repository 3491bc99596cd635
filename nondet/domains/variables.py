"""Variables, and the values that they may still take.

A model gives each distinct value one bit, so a domain is an integer and can be compared with any other.
An attribute has no domain of its own to keep in step: each of its values stands for a mask of its
owner's bits.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar

from nondet import UsageError, fail

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

Propagator: TypeAlias = Callable[["Domains"], object]


class Network:
    """All that a model comes to. Once it is built, only its propagators' caches change."""

    __nondet_constant__ = True

    def __init__(self) -> None:
        self.bits: dict[Hashable, int] = {}
        self.initial: list[int] = []
        self.names: list[str] = []
        self.propagators: list[Propagator] = []
        self.on_change: list[list[int]] = []  # for each domain, the propagators that any change wakes
        self.on_loss: list[dict[int, list[int]]] = []  # and those that the loss of a whole mask wakes
        self.expensive: set[int] = set()  # users' propagators, which wait until the others have nothing to do
        self.sealed = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Paths that release 4530f53 pickled hold networks in which `expensive` has another name.
        vars(self).update({"expensive" if name == "dear" else name: value for name, value in state.items()})

    def add_slot(self, initial: int, name: str) -> int:
        self.initial.append(initial)
        self.names.append(name)
        self.on_change.append([])
        self.on_loss.append({})
        return len(self.initial) - 1


class Variable(Generic[T]):
    """One of some values, not yet known. `Model.variable` makes one, and `attribute` makes one of another.

    >>> deduce(lambda model: model.variable('ab'))
    ('a', 'b')
    """

    __slots__ = ("_is_attribute", "_masks", "_network", "_pair", "_slot")
    __nondet_constant__ = True

    def __init__(self, network: Network, slot: int, masks: dict[T, int], is_attribute: bool = False) -> None:
        self._network, self._slot, self._masks, self._is_attribute = network, slot, masks, is_attribute
        self._pair: tuple[Any, ...] = ()
        if len(masks) == 2:
            both = tuple(masks)
            self._pair = *masks.values(), both[:1], both[1:], both

    def attribute(self, get: str | Callable[[T], Any]) -> "Variable[Any]":
        """Return a variable for a named attribute, or a function, of whichever value this one takes.

        Narrowing either narrows the other.

        >>> def rules(model):
        ...     word = model.variable(['a', 'to', 'of'])
        ...     model.sum([word.attribute(len)], equals=2)
        ...     return word
        >>> solve(rules).all()
        ['to', 'of']
        """
        masks: dict[Any, int] = {}
        for value, mask in self._masks.items():
            key = hashable(getattr(value, get) if isinstance(get, str) else get(value))
            masks[key] = masks.get(key, 0) | mask
        return Variable(self._network, self._slot, masks, is_attribute=True)

    def __repr__(self) -> str:
        return f"<{'attribute of ' * self._is_attribute}{self._network.names[self._slot]}>"

    def __bool__(self) -> NoReturn:
        raise UsageError(
            f"{self!r} has no value while the rules are stated. Write model.require(predicate, [variables])"
        )

    def __eq__(self, other: object) -> bool:
        return self is other or bool(self)

    __hash__ = object.__hash__


def hashable(value: T) -> T:
    try:
        hash(value)
    except TypeError:
        raise UsageError(f"a variable's values must be hashable, and {value!r} is not: use a tuple") from None
    return value


class Mask(int):
    """A set of a model's values, in the form that `keep` and `remove` apply in one step. `|` joins two.

    >>> def rules(model):
    ...     x = model.variable('abc')
    ...     ends = model.mask(['a']) | model.mask(['c'])
    ...     model.propagator(lambda domains: domains.keep(x, ends), [x])
    ...     return x
    >>> deduce(rules)
    ('a', 'c')
    """

    __slots__ = ()

    def __or__(self, other: int) -> "Mask":
        return Mask(int.__or__(self, other))


class Domains:
    """What the variables may still be, as a propagator sees it.

    >>> def rules(model):
    ...     x = model.variable('abc')
    ...     model.propagator(lambda domains: domains.keep(x, [v for v in domains[x] if v < 'c']), [x])
    ...     return x
    >>> deduce(rules)
    ('a', 'b')
    """

    __slots__ = ("_bits", "_cursors", "_log", "_network", "_queue")

    def __init__(self, network: Network, bits: list[int]) -> None:
        self._network, self._bits = network, bits
        self._queue: set[int] = set()
        self._log: list[int] = []  # the slots that have changed,
        self._cursors: dict[int, int] = {}  # and how far those propagators that care have read it

    def __getitem__(self, variable: Variable[T]) -> tuple[T, ...]:
        """Return the values that are left, in their first order."""
        if variable._network is not self._network:
            raise foreign(variable)
        bits = self._bits[variable._slot]
        if variable._pair:  # attributes that are flags get read very often
            mask, other_mask, first, second, both = variable._pair
            return (both if bits & other_mask else first) if bits & mask else second  # type: ignore[no-any-return]
        return tuple([value for value, mask in variable._masks.items() if mask & bits])

    def keep(self, variable: Variable[T], values: Iterable[T] | Mask) -> None:
        """Narrow a variable to these values. The branch fails if none is left.

        >>> def rules(model):
        ...     x = model.variable('abc')
        ...     model.propagator(lambda domains: domains.keep(x, ['b', 'z']), [x])
        ...     return x
        >>> deduce(rules)
        ('b',)
        """
        mask = self._mask(variable, values)
        if (bits := self._bits[variable._slot]) & ~mask:
            self._narrow(variable._slot, bits & mask)

    def remove(self, variable: Variable[T], values: Iterable[T] | Mask) -> None:
        """Rule these values out. The branch fails if none is left.

        >>> def rules(model):
        ...     x = model.variable('abc')
        ...     model.propagator(lambda domains: domains.remove(x, ['b']), [x])
        ...     return x
        >>> deduce(rules)
        ('a', 'c')
        """
        if type(values) is not Mask or variable._is_attribute or variable._network is not self._network:
            values = Mask(self._mask(variable, values))
        if lost := values & self._bits[variable._slot]:
            self._narrow(variable._slot, self._bits[variable._slot] ^ lost)

    def _mask(self, variable: Variable[T], values: Iterable[T] | Mask) -> int:
        if variable._network is not self._network:
            raise foreign(variable)
        if isinstance(values, str | bytes) or (
            isinstance(values, tuple | frozenset) and values in variable._masks
        ):
            raise UsageError(f"expected several values, and this looks like one: write [{values!r}]")
        if not isinstance(values, int):
            return sum({variable._masks.get(value, 0) for value in values})
        if type(values) is not Mask or variable._is_attribute:
            raise UsageError(
                f"expected values, such as [{values}]. A mask serves only a variable that is no attribute"
            )
        return values

    def _narrow(self, slot: int, bits: int) -> None:
        network = self._network
        if not bits:
            fail(f"no value is left for {network.names[slot]}")
        before, self._bits[slot] = self._bits[slot], bits
        self._log.append(slot)
        self._queue.update(network.on_change[slot])
        if on_loss := network.on_loss[slot]:
            for mask in on_loss:
                if not mask & bits and mask & before:
                    self._queue.update(on_loss[mask])

    def _settle(self) -> None:
        """Run propagators until none has anything to add."""
        queue, propagators, expensive = self._queue, self._network.propagators, self._network.expensive
        waiting: set[int] = set()
        while queue or waiting:
            if not queue:
                batch, waiting = waiting, set()
                for number in batch:
                    if isinstance(propagators[number](self), bool):
                        raise UsageError("a propagator's result is not used: call require(condition) in it")
                continue
            if (number := queue.pop()) in expensive:
                waiting.add(number)
                continue
            # A built-in propagator returns SETTLED if its own changes cannot give it more to do.
            if propagators[number](self) is SETTLED:
                queue.discard(number)


class SETTLED:
    """A mark that stays itself when a model is pickled."""


def foreign(variable: object) -> UsageError:
    return UsageError(
        f"expected a variable of this model, not {variable!r}. Make one with model.variable(values)"
    )
