"""Each thing that the library assumes of CPython, apart from the features that rest on it."""

import subprocess
import sys
import threading

from nondet.base import cpython


def test_yield_from_is_told_from_other_iteration():
    seen = []

    class Probe:
        def __iter__(self):
            seen.append(cpython.called_by_yield_from())
            return iter(())

    def uses():
        yield from Probe()
        for _ in Probe():
            pass
        yield [*Probe()], list(Probe()), [x for x in Probe()], list(x for x in Probe())  # noqa: C400, C416

    list(uses())
    assert seen == [True, False, False, False, False, False]


def test_only_try_and_with_guard_a_yield():
    def steps():
        yield "bare"
        yield from ["delegated"]
        try:
            yield "try"
            yield from ["delegated in try"]
        finally:
            seen.append("done")
        with threading.Lock():
            yield "with"

    generator, seen = steps(), []
    for name in generator:
        if generator.gi_frame.f_lasti in cpython.guarded_offsets(generator.gi_code):
            seen.append(name)
    assert seen == ["try", "delegated in try", "done", "with"]


def test_a_comprehension_is_no_guard_and_hides_none():
    def bare(rows):
        yield {row: [cell for cell in row if cell] for row in rows}

    def guarded(rows):
        try:
            yield [row for row in (yield) if row]
        finally:
            rows.clear()

    assert not cpython.guarded_offsets(bare.__code__)
    generator = guarded([])
    for sent in (None, ["row"]):
        generator.send(sent)
        assert generator.gi_frame.f_lasti in cpython.guarded_offsets(generator.gi_code)


def test_a_walrus_in_a_generator_expression_is_seen():
    assert cpython.binds_outer_name(((last := x) for x in "a").gi_code)  # noqa: F841
    assert not cpython.binds_outer_name((x for x in "a").gi_code)


def test_a_generator_shows_its_function_and_arguments():
    def moves(board):
        yield board

    generator = moves(board := [1])
    assert any(part is board for part in cpython.held_by(generator))


def test_another_thread_can_be_interrupted():
    started, caught = threading.Event(), []

    def spin():
        try:
            started.set()
            while True:
                started.is_set()
        except KeyError:
            caught.append(True)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    started.wait()
    cpython.raise_in_thread(thread.ident, KeyError)
    thread.join(30)
    assert caught == [True]


def test_interpreter_flags():
    code = "from nondet.base import cpython; print(*cpython.interpreter_flags())"
    assert "-O" in subprocess.check_output([sys.executable, "-O", "-c", code], text=True).split()
