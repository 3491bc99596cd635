"""What a test's branches need from the test runner. `fixtures` adds what only pytest's plug-in can do."""

import contextvars
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nondet.base.errors import UsageError
from nondet.search.search import Search
from nondet.testing.fingerprints import fingerprint
from nondet.testing.options import Summary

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
    except Exception as error:
        parts = [
            *([] if msg is None else [str(msg)]),
            *(f"{name}={value!r}" for name, value in params.items()),
        ]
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


class Runner:
    """Gets each branch ready, under unittest or with no runner at all."""

    path: tuple[int, ...] | None = None
    """The path that the command line asks for."""

    def __init__(self) -> None:
        self.summary = Summary()

    def start_test(self, args: tuple[Any, ...], kwargs: dict[str, Any], fresh: bool) -> None:
        self._args, self._kwargs, self._fresh = args, kwargs, fresh
        self._branches = 0
        unittest = sys.modules.get("unittest")
        is_case = unittest is not None and bool(args) and isinstance(args[0], unittest.TestCase)
        self._case = _Case(args[0], fresh) if is_case else None
        self._attributes_before = self._attributes()
        self._before = {name: fingerprint(value) for name, value in self._shared().items()}

    def start_branch(self, program: Callable[..., Search[Any]]) -> Search[Any]:
        """Undo what can be undone of the last branch, and return the call of the test for the next."""
        if self._branches:
            if self._branches & (self._branches - 1) == 0:  # That is ever more rarely.
                self.look_for_changes()
            self._set_up_again()
        self._branches += 1
        return program(*self._args, **self._kwargs)

    def finish_branch(self) -> None:
        """Tear down what belongs to the branch, while an error can still count as the branch's."""
        if self._case is not None:
            self._case.tear_down()

    def finish_test(self) -> None:
        if self._case is not None:
            self._case.close(was_torn_down=self._branches > 0)

    def _set_up_again(self) -> None:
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

    def look_for_changes(self) -> list[str]:
        """Return the names of the shared fixtures that have been seen to change."""
        changed = self.summary.changed_fixtures
        for name, value in self._shared().items():
            if name not in changed and name in self._before and fingerprint(value) != self._before[name]:
                changed.append(name)
        return changed

    def command(self, path: tuple[int, ...]) -> str | None:
        """Return the command that runs this branch alone."""
        return None

    def _shared(self) -> dict[str, object]:
        """Return what the branches share, by name."""
        arguments = self._args[self._instance() is not None :]
        if self._fresh and self._kwargs:
            raise UsageError(
                "fresh=True needs nondet's pytest plug-in, and pytest has to call the test itself. "
                "If plug-ins are not loaded by default, pass -p nondet"
            )
        by_position = {f"argument {number}": value for number, value in enumerate(arguments, 1)}
        return by_position | self._kwargs | self._shared_instance()

    def _shared_instance(self) -> dict[str, object]:
        return {} if self._fresh else {"self": self._attributes()}

    def _reset_fixtures(self) -> None:
        """Only pytest has any."""


class Link:
    """Where the plug-in puts its runner, for as long as pytest calls the test that this belongs to."""

    runner: Runner | None = None
