"""An error in clean-up never hides the error that caused the clean-up."""

import traceback
from contextlib import contextmanager

import pytest

from nondet import Deadlock, choice, choose, interleave, nondet, wait

pytestmark = pytest.mark.filterwarnings("ignore::nondet.CompileWarning")


def shown(search):
    """Return the last lines of the errors that a traceback shows, the first error first."""
    with pytest.raises(Exception) as caught:
        search.all()
    lines = "".join(traceback.format_exception(caught.value)).splitlines()
    return [line.split(":")[0].split(".")[-1] for line in lines if line.split(":")[0].endswith(NAMES)]


NAMES = ("Error", "Deadlock", "Failure", "GeneratorExit")


@contextmanager
def breaking(kind, **how):
    try:
        yield
    finally:
        if "cause" in how:
            raise kind("clean-up") from how["cause"]
        raise kind("clean-up")


def holder(kind, **how):
    with breaking(kind, **how):
        yield wait(lambda: False)


def raiser():
    yield
    raise KeyError("first")


@pytest.mark.parametrize(
    ("threads", "expected"),
    [
        (lambda: [holder(OSError), raiser()], ["KeyError", "OSError"]),
        (lambda: [holder(OSError)], ["Deadlock", "OSError"]),
        (lambda: [holder(OSError), holder(ValueError)], ["Deadlock", "ValueError", "OSError"]),
        (lambda: [holder(OSError, cause=None), raiser()], ["KeyError", "OSError"]),
        (lambda: [holder(OSError, cause=EOFError("why")), raiser()], ["KeyError", "EOFError", "OSError"]),
    ],
)
def test_threads(program, threads, expected):
    assert shown(program(lambda: interleave(*threads()))()) == expected


def test_threads_within_a_program_with_clean_up(program):
    @program
    def outer():
        with breaking(ValueError):
            yield interleave(holder(OSError))

    assert shown(outer()) == ["Deadlock", "OSError", "ValueError"]


def test_a_thread_is_closed_as_any_generator_is():
    closed = []

    def thread():
        try:
            yield wait(lambda: False)
        except GeneratorExit:
            closed.append(True)

    with pytest.raises(Deadlock):
        nondet(lambda: interleave(thread()))().all()
    assert closed == [True]


def options(kind):
    with breaking(kind):
        yield from "ab"


def test_generators_of_options(program):
    @program
    def reader():
        yield choice(options(OSError))
        yield choice(options(ValueError))
        raise KeyError("first")

    assert shown(reader()) == ["KeyError", "ValueError", "OSError"]


def test_an_error_of_choose(program):
    @program
    def careless():
        with breaking(OSError):
            choose(5)

    assert shown(careless()) == ["UsageError", "OSError"]


def test_nested_calls(program):
    def inner():
        with breaking(OSError):
            yield 5

    @program
    def outer():
        with breaking(ValueError, cause=None):
            yield inner()

    assert shown(outer()) == ["UsageError", "OSError", "ValueError"]
