"""What a test's branches need from the test runner. `fixtures` adds what only pytest's plug-in can do."""

import contextvars
import pathlib
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nondet.base.errors import UsageError
from nondet.base.interruptions import is_skip
from nondet.base.plain import is_plain
from nondet.engine.copies import copies_of
from nondet.search.search import Search
from nondet.testing.options import Summary

SEED = 0
"""That of `random`, before the fixtures of each branch are built."""
_MOST_ITEMS = 50_000
_OF_UNITTEST = frozenset(
    """
    subTest _cleanups _outcome _subtest _testMethodName _type_equality_funcs _asyncioRunner _asyncioTestContext
    """.split()
)


@contextmanager
def no_subtest(msg: object = None, **params: object) -> Iterator[None]:
    """Stand in for a subtest, which would keep a failure from the search and report it without a path."""
    try:
        yield
    except BaseException as error:
        if is_skip(error):  # That ends only the subtest.
            return
        parts = [
            *([] if msg is None else [str(msg)]),
            *(f"{name}={value!r}" for name, value in params.items()),
        ]
        if isinstance(error, Exception):
            error.add_note(f"In the subtest {', '.join(parts)}".strip())
        raise


class _Case:
    """A `unittest.TestCase`, while one of its tests is searched."""

    def __init__(self, case: Any, fresh: bool) -> None:
        self._case, self._fresh = case, fresh
        self._cleanups_of_set_up = 0 if fresh else len(case._cleanups)
        case.subTest = no_subtest

    def tear_down(self) -> None:
        case = self._case
        with self._context_free():
            if self._fresh:
                case._callTearDown()
            while len(case._cleanups) > self._cleanups_of_set_up:
                function, args, kwargs = case._cleanups.pop()
                case._callCleanup(function, *args, **kwargs)

    def set_up(self) -> None:
        if self._fresh:
            with self._context_free():
                self._case._callSetUp()

    @contextmanager
    def _context_free(self) -> Iterator[None]:
        """`IsolatedAsyncioTestCase` runs everything in one context, which the test is in already."""
        name, attributes = "_asyncioTestContext", vars(self._case)
        if (context := attributes.get(name)) is not None:
            attributes[name] = contextvars.copy_context()
        try:
            yield
        finally:
            if context is not None:
                attributes[name] = context

    def close(self, was_torn_down: bool) -> None:
        if was_torn_down:
            self.set_up()  # unittest is going to call `tearDown` once more.
        vars(self._case).pop("subTest", None)


class Page(NamedTuple):
    """Where to write the story of a test that fails."""

    file: pathlib.Path
    title: str


class Runner:
    """Gets each branch ready, under unittest or with no runner at all."""

    path: str | None = None
    """The path that the command line asks for."""
    page: Page | None = None

    def __init__(self) -> None:
        self.summary = Summary()

    def check_test(self, test: Any) -> None:
        """Raise if the test cannot run as the runner means it to."""

    def start_test(self, args: tuple[Any, ...], kwargs: dict[str, Any], fresh: bool) -> None:
        self._args, self._kwargs, self._fresh = args, kwargs, fresh
        self._branches = 0
        unittest = sys.modules.get("unittest")
        is_case = unittest is not None and bool(args) and isinstance(args[0], unittest.TestCase)
        self._case = _Case(args[0], fresh) if is_case else None
        self._attributes_before = self._attributes()
        self._copies = copies_of([("", value) for value in self._given()], _MOST_ITEMS) if fresh else []
        self._random_outside = random.getstate()
        if not self._has_set_up():
            random.seed(SEED)
        self._random = random.getstate()

    def start_branch(self, program: Callable[..., Search[Any]]) -> Search[Any]:
        """Undo what can be undone of the last branch, and return the call of the test for the next."""
        if self._branches:
            self._set_up_again()
        self._branches += 1
        random.setstate(self._random)
        return program(*self._args, **self._kwargs)

    def finish_branch(self) -> None:
        """Tear down what belongs to the branch, while an error can still count as the branch's."""
        if self._case is not None:
            self._case.tear_down()

    def outcome_of(self, error: BaseException | None) -> BaseException | None:
        """Return what a branch counts as having raised."""
        return error

    def finish_test(self) -> None:
        if self._case is not None:
            self._case.close(was_torn_down=self._branches > 0)
        random.setstate(self._random_outside)

    def _has_set_up(self) -> bool:
        """Tell whether code of the user's has run for this test, and so may have seeded `random`."""
        return (
            self._case is not None and type(self._args[0]).setUp is not sys.modules["unittest"].TestCase.setUp
        )

    def _given(self) -> list[Any]:
        """Return the values of `parametrize`, which nothing builds again."""
        return []

    def _set_up_again(self) -> None:
        for copy in self._copies:
            copy.restore()
        random.seed(SEED)
        if self._fresh and (instance := self._instance()) is not None:
            for name in self._attributes():
                del vars(instance)[name]
            vars(instance).update(self._attributes_before)
        if (mock := sys.modules.get("unittest.mock")) is not None:
            for value in self._made_by_decorators():
                if issubclass(type(value), mock.NonCallableMock):
                    value.reset_mock()
        self._reset_fixtures()
        if self._case is not None:
            self._case.set_up()

    def _instance(self) -> object:
        """Return the object that the test is a method of, if it is one."""
        return None if self._case is None else self._args[0]

    def _attributes(self) -> dict[str, object]:
        attributes = getattr(self._instance(), "__dict__", {})
        return {name: value for name, value in attributes.items() if name not in _OF_UNITTEST}

    def _made_by_decorators(self) -> list[Any]:
        """Return the arguments that are no fixtures, such as those from a `mock.patch` above `exhaustive`."""
        return [] if self._case is None else [*self._args[1:], *self._kwargs.values()]

    def say(self, text: str) -> None:
        """Tell a person who is waiting how far the test has got."""
        print(f"nondet: {text}", file=sys.stderr)

    def command(self, path: str) -> str | None:
        """Return the command that runs this branch alone."""
        return None

    def _reset_fixtures(self) -> None:
        """Only pytest has any."""
        if self._fresh and not all(map(is_plain, self._kwargs.values())):
            raise UsageError(
                "to build the test's fixtures again for each branch needs nondet's pytest plug-in, and pytest has to "
                "call the test itself. If plug-ins are not loaded by default, pass -p nondet. fresh=False shares them"
            )


class Link:
    """Where the plug-in puts its runner, for as long as pytest calls the test that this belongs to."""

    runner: Runner | None = None
