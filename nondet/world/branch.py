"""The running branch, for the parts of the library that run other people's code: tests and schedulers.

A branch ends by an exception, and such code catches `BaseException`. So the end of a branch is a fact that the
`Context` keeps, as `halted`, and the `Failure` is only the quickest way out. A scheduler looks at that fact after each
step, and the block raises the failure again on the way out. Code that calls the library again after swallowing it
may be a retry loop, which `loops` then breaks.
"""

import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Self, TypeVar, cast

from more_itertools import unique_everseen

from nondet.base.errors import Failure, misuse
from nondet.base.interruptions import is_interruption, is_skip
from nondet.base.locations import Location, running_frames
from nondet.engine.cleanup import is_swallowed, unwind
from nondet.engine.context import Context
from nondet.engine.instructions import current
from nondet.engine.plugins import Plugin, Schedule, Skipping
from nondet.engine.points import ChoicePoint
from nondet.world import departures
from nondet.world.agendas import Agenda, Frontier
from nondet.world.loops import LoopBreaker

T = TypeVar("T")

_MOST_NOTES = 5
_NEVER_AWAITED = ("ignore", re.compile("coroutine .* was never awaited"), RuntimeWarning, None, 0)


class Abort(BaseException):
    """Unwinds a thread whose run is over."""


class _ThreadChoices(Plugin):
    """Attached once an iteration has made a choice among real threads."""

    hidden_state = "which orders of threads are left"


class _Laziness(Plugin):
    """Leaves a lazy choice only its first option, unless a path has narrowed it already."""

    first_option: int | None = None
    """It is set only while such a choice is being made."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if self.first_option is not None and point.stop - point.next > 1:
            point.order, point.stop = [self.first_option], 1


class Branch:
    """A block in which the program may swallow the end of its branch.

    If the branch has ended by the end of the block, the block raises that failure, and drops whatever the
    program has returned or raised since. An error in the failure's own clean-up is not dropped.
    """

    def __init__(self, user: str) -> None:
        """`user` is the function that needs the branch, for an error to name."""
        context = current.host
        if not isinstance(context, Context):
            raise misuse(f"{user} needs a search: call it from a test with @exhaustive, or from a program")
        self.context = context
        self._frontier = context.plugins.find(Frontier)
        self._breaker = LoopBreaker()
        self._filter_lists: list[Any] = []
        self._is_cleanup = False

    def __enter__(self) -> Self:
        context = self.context
        self._outer = context.shield
        if context.halted is not None and self._outer is not None and not self._outer.is_cleaning_up():
            self._outer.end(context.halted)
        self._is_cleanup = context.halted is not None  # If so, the block runs to its end, by first options.
        self._handled_outside = None if self._is_cleanup else sys.exception()
        self._loop_outside = running_loop()
        context.shield = self
        return self

    def __exit__(self, kind: object, error: BaseException | None, place: object) -> None:
        self._breaker.close()
        self.context.shield = self._outer
        failure = self.failure
        if self._filter_lists:
            self.drop_locals()
        for filters in self._filter_lists:
            filters[:] = [each for each in filters if each is not _NEVER_AWAITED]
        if failure is not None and error is not failure and (error is None or _is_aftermath(error)):
            raise failure from None

    # What a scheduler needs

    @property
    def failure(self) -> Failure | None:
        """What has ended the branch within this block, if anything has."""
        return None if self._is_cleanup else self.context.halted

    @property
    def is_halted(self) -> bool:
        """Whether the branch has ended, within this block or before it."""
        return self.context.halted is not None

    @property
    def is_repeating(self) -> bool:
        return self.context.engine.is_repeating()

    @property
    def skipping(self) -> Skipping:
        context = self.context
        allowed = [context.strategy.skipping, *(plugin.skipping for plugin in context.plugins.all)]
        return Skipping.NONE if self._is_cleanup else min(allowed)

    @property
    def is_observed(self) -> bool:
        """Whether anyone reads notes."""
        return bool(self.context.plugins.observers)

    @property
    def has_limit(self) -> bool:
        return self.context.budget.is_limited

    @property
    def has_time_limit(self) -> bool:
        return self.context.budget.deadline is not None

    def choose(self, options: Sequence[T], label: Schedule) -> T:
        """Make a scheduler's choice. Once the branch has ended, that is the first option."""
        if len(options) == 1 or self.context.halted is not None:
            return options[0]
        if label.is_of_threads and not has_threads(self.context):
            self.context.attach(_ThreadChoices())
        chosen: T = self.context.engine.choose(options, label)
        return chosen

    def choose_lazily(
        self, options: Sequence[str], label: Schedule, first: int, switches: Sequence[int]
    ) -> tuple[int, Agenda | None]:
        """Make a choice that tries only its `first` option, and those that get added. Return the index taken."""
        context = self.context
        if context.halted is not None:
            return 0, None
        laziness = context.plugins.find(_Laziness) or context.attach(_Laziness())
        laziness.first_option = first
        try:
            index = options.index(self.choose(options, label._replace(rare=0) if label.rare else label))
        finally:
            laziness.first_option = None
        point = context.engine.latest_choice()
        if not isinstance(point.order, list):
            return index, None
        return index, Agenda(
            point, point.order, switches, None if self._frontier is None else self._frontier.queue
        )

    @property
    def is_cautious(self) -> bool:
        """Whether the reduction is to keep the schedules with the fewest switches."""
        return self._frontier is not None and self._frontier.queue.is_cautious

    def choose_for_program(self, options: Any, label: object) -> Any:
        return self.context.engine.choose(options, label)

    def depart(self) -> None:
        """Make the choice that `departures` describes."""
        context = self.context
        if context.plugins.find(departures.Departures) is None:
            context.attach(departures.Departures())
        if (
            context.halted is None
            and self.choose(departures.OPTIONS, departures.LABEL) != departures.OPTIONS[-1]
        ):
            # A strategy with a queue shows no plug-in its choices.
            departures.narrow(context.engine.latest_choice())
            self.end(Failure("an option that is not in use"))

    def note_after_all(self, text: str, location: Location) -> None:
        """Leave a note, even if the branch has ended."""
        self.context.note(text, lambda: location)

    def note(self, text: str, location: Location) -> None:
        context = self.context
        if context.halted is None and not context.engine.is_repeating():
            context.note(text, lambda: location)

    def chief_error(self, errors: Iterable[BaseException]) -> BaseException | None:
        """Return which of a run's errors to raise, if any. They come in the order of how much they explain."""
        distinct = list(unique_everseen(errors, key=id))
        if interruptions := list(filter(is_interruption, distinct)):
            return interruptions[0]
        if not distinct or self.failure is not None:
            return None
        chief, *others = sorted(distinct, key=is_skip)  # A skip must not hide an error.
        for other in others[:_MOST_NOTES]:
            chief.add_note(f"nondet: this branch also raised {type(other).__name__}: {other}")
        return chief

    def insist_on_replay(self) -> None:
        """Have replay take over, since only its runs have an end at which the world can be put back."""
        self.context.engine.fall_back()

    def check_time(self) -> None:
        """Give up the branch if the time limit is overdue."""
        self.context.check_time()

    def force_to_end(self, waiting: object) -> None:
        """End a suspended generator or coroutine, whatever it catches."""
        self._breaker.force_to_end(waiting)

    def forgive_coroutines(self) -> None:
        """Until the block ends, do not warn of coroutines that never get to start.

        `catch_warnings` would not do, since the program may be within one of its own that ends earlier.
        """
        self._filter_lists.append(filters := cast(list[Any], warnings.filters))
        filters.insert(0, _NEVER_AWAITED)

    def drop_locals(self) -> None:
        """Let go of what the frames in the failure's traceback hold. Their lines stay."""
        if (failure := self.failure) is not None:
            traceback.clear_frames(failure.__traceback__)

    # `Shield`

    def end(self, failure: Failure) -> NoReturn:
        context = self.context
        if context.halted is None:
            context.halted = failure
            if (loop := running_loop()) not in (None, self._loop_outside):
                self.forgive_coroutines()
                _wind_down(loop)
        elif not self.is_cleaning_up():
            self._breaker.trap(running_frames(), context.halted)
        raise context.halted

    def is_cleaning_up(self) -> bool:
        return sys.exception() not in (None, self._handled_outside)

    def unwind(self, stack: list[Any], earlier: BaseException | None = None) -> None:
        generators = stack[::-1]
        try:
            unwind(stack, earlier)
            return
        except Exception as error:
            if not is_swallowed(error):
                raise
        for generator in generators:
            self._breaker.force_to_end(generator)
        self._breaker.close()


def has_threads(context: Context) -> bool:
    return context.plugins.find(_ThreadChoices) is not None


def _is_aftermath(error: BaseException) -> bool:
    """Tell whether an error only follows from a failure, and is neither an interruption nor from clean-up."""
    if is_interruption(error):
        return False
    is_in_handler = isinstance(error.__context__, Failure) and error.__cause__ is not error.__context__
    return not (is_in_handler and isinstance(error, Exception))


def running_loop() -> Any:
    events = sys.modules.get("asyncio.events")
    return None if events is None else events._get_running_loop()


def _wind_down(loop: Any) -> None:
    """End the tasks of an event loop that the program has started, which may wait for the one that failed."""
    loop.set_exception_handler(lambda loop, report: None)
    for task in sys.modules["asyncio"].all_tasks(loop):
        task.cancel()


def told_apart(options: Sequence[str]) -> Sequence[str]:
    """Number a scheduler's options if two read the same, so that the one taken gives its index."""
    if len(set(options)) == len(options):
        return options
    return [f"{text} [{number}]" for number, text in enumerate(options, 1)]
