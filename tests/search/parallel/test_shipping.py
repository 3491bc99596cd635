"""What is defined in a script travels to the workers, and comes back as the caller's own."""

import pickle

import pytest

from nondet import UsageError, nondet
from nondet.search.parallel import job
from nondet.search.settings import Settings
from tests.search.parallel.scripts import output_of


def test_a_script_with_no_main_guard(tmp_path):
    source = """
        def make(n):
            @nondet(compiled=True)
            def closure():
                return (yield choice(range(n))) * (yield choice([1, -1]))
            return closure

        print(make(3)().parallel(2).all())
    """
    assert output_of(tmp_path, source, "-Werror") == ["[0, 0, 1, -1, 2, -2]"]


@pytest.mark.parametrize("executor", ["None", "ThreadPoolExecutor(2)"])
def test_the_callers_definitions_are_untouched(tmp_path, executor):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor
        from dataclasses import dataclass
        from enum import Enum

        RATE, LOG = 1, []

        @dataclass
        class Plan:
            n: int
            seen = []
            def price(self):
                LOG.append(self.n)
                return self.n * RATE

        class Size(Enum):
            BIG = 9
            def price(self):
                return self.value * RATE

        class Refused(Exception):
            def price(self):
                return RATE

        class Money(int):
            def __radd__(self, other):
                return Money(int(self) + int(other))
            __add__ = __radd__
            def price(self):
                return self * RATE

        def price(n):
            return n * RATE

        @nondet
        def plans(refuse=False):
            plan = yield record(Plan, (yield choice([3, 1, 2])))
            yield cost(Money(plan.n))
            yield choice(range(2))
            if refuse:
                raise Refused
            return plan, Size.BIG, price

        classes = Plan, Size, Refused, Money
        before = [dict(vars(cls)) for cls in classes]
        found = plans().detailed().parallel(2, {executor}).all()
        best = plans().parallel(2, {executor}).best()
        try:
            plans(True).parallel(2, {executor}).all()
        except Refused as error:
            refused = error
        RATE = 100
        print(found == plans().detailed().all(), best[0], found[0].value[2] is price)
        print(Plan(5).price(), LOG, Size.BIG.price(), refused.price(), found[0].cost.price())
        print(all(vars(cls)[name] is old[name] for cls, old in zip(classes, before) for name in old))
    """
    assert output_of(tmp_path, source) == ["True Plan(n=1) True", "500 [5] 900 100 300", "True"]


def test_helpers_that_pickle_only_by_name(tmp_path):
    source = """
        import functools, typing

        Metres = typing.NewType("Metres", int)

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        class Shape:
            @functools.cached_property
            def area(self):
                return Metres(6)
            @functools.lru_cache(maxsize=2, typed=True)
            def kind(self, value):
                return type(value).__name__

        @nondet
        def program():
            shape = Shape()
            return fibonacci((yield choice([10, 80]))), shape.area, shape.kind(1), shape.kind(1.0), fibonacci

        print(program().parallel(2).all() == program().all())
    """
    assert output_of(tmp_path, source) == ["True"]


def test_a_worker_on_another_python_refuses_the_job():
    envelope = pickle.loads(job.pack_job(nondet(int)(), Settings()).data)
    with pytest.raises(
        UsageError, match=rf"runs Python {job.PYTHON}, but the search comes from Python 3\.2\."
    ):
        job.Job.unpack(pickle.dumps(envelope._replace(python="3.2")))


def test_sentinels_exceptions_and_enums_keep_their_meaning(tmp_path):
    (tmp_path / "board.py").write_text("EMPTY = object()\ndef is_empty(cell): return cell is EMPTY\n")
    source = """
        import enum
        from board import EMPTY, is_empty

        MINE = object()

        class Refused(Exception):
            def __init__(self, code, text):
                super().__init__(f"bad {code} {text}")
                self.code = code

        class Coin(enum.Enum):
            DIME = ("d", 10)
            def __init__(self, symbol, cents):
                self.cents = cents

        def ask():
            raise Refused(1, "luck")

        @nondet
        def program(cells):
            try:
                yield record(ask)
            except Refused as error:
                text = str(error), error.code
            cell = yield choice(cells)
            return cell, is_empty(cell), cell is MINE, text, (yield choice(Coin)).cents

        search = program([EMPTY, MINE])
        print(search.parallel(2).all() == search.all())
        try:
            nondet(ask)().parallel(1).all()
        except Refused as error:
            print(error, error.code)
    """
    assert output_of(tmp_path, source) == ["True", "bad 1 luck 1"]
