"""No access is missed. In each row two threads conflict in one way, and both orders have to be seen."""

import copy
import dis
import functools
import os
import subprocess
import sys
import threading
from types import CodeType, SimpleNamespace

import pytest

from nondet import UsageError, nondet, threads
from nondet.threads.bytecode import opcodes
from tests.conftest import ROOT
from tests.threads import cases
from tests.threads.conftest import outcomes

WORLD = """
import abc, queue, array, bisect, copy, functools, heapq, io, itertools, json, operator, weakref
from collections import ChainMap, Counter, OrderedDict, UserDict, defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass

class Base:
    shared = 0
class Thing(Base):
    alias = property(operator.attrgetter("x"))
    def inherited(self): return super().shared
    @functools.cached_property
    def cached(self): return 0
class Slots:
    __slots__ = ("x",)
@dataclass
class Point:
    x: int = 0
class Stack(list):
    pass
class Key:
    def __hash__(self): return n * 0
def closure():
    value = 0
    def get(): return value
    def put():
        nonlocal value
        value = 1
    return get, put
@contextmanager
def managed():
    yield n
def first(*args, **kwargs): return (*args, *kwargs)
def matches(subject):
    match subject:
        case [one] | {"a": one} | Point(x=one): return one
def delegate(items): yield from items

n, thing, slots, point, key = 0, Thing(), Slots(), Point(), Key()
thing.x = slots.x = 0
items, table, members, ring, nested, stack = [0], {"a": 0}, {0}, deque([0]), [[0]], Stack([0])
view, ticket, stream, numbers = table.values(), itertools.count(), iter(range(9)), (i for i in range(9))
ordered, defaults, counter, user = OrderedDict(a=0, b=0), defaultdict(int), Counter(), UserDict(a=0)
raw, text, packed, attributes = bytearray(1), io.StringIO(), array.array("b", [0]), vars(thing)
window, weak, chained, proxy = memoryview(raw), weakref.WeakSet(), ChainMap(table), weakref.proxy(thing)
get, put = closure()
append = items.append
thing.part = Thing()
alive, registry = weakref.ref(thing.part), weakref.WeakValueDictionary(a=thing.part)
watcher, show, teed = weakref.finalize(thing.part, int), functools.singledispatch(first), itertools.tee(stream)[0]
watcher.atexit = False
class Shape(abc.ABC): pass
def defaulted(x=0): return x
jobs = queue.PriorityQueue()
jobs.put(urgent := [0])
remembered = functools.lru_cache(id)
"""
CONFLICTS = {
    "global n; n = 1": ["n", "globals()['n']", "managed().__enter__()", "eval('n')"],
    "globals()['n'] = 1": ["n"],
    "thing.x = 1": [
        *(
            "thing.x",
            "getattr(thing, 'x')",
            "attributes['x']",
            "vars(thing)['x']",
            "copy.copy(thing).x",
            "proxy.x",
        ),
        *("operator.attrgetter('x')(thing)", "'{0.x}'.format(thing)", "object.__getattribute__(thing, 'x')"),
        "list(map(operator.attrgetter('x'), [thing]))",
        "thing.alias",
    ],
    "setattr(thing, 'x', 1)": ["thing.x"],
    "attributes.update(x=1)": ["thing.x"],
    "object.__setattr__(thing, 'x', 1)": ["thing.x"],
    "del thing.x": ["hasattr(thing, 'x')"],
    "thing.cached": ["'cached' in attributes"],
    "Base.shared = 1": ["thing.shared", "Thing.shared", "thing.inherited()", "vars(Base)['shared']"],
    "slots.x = 1": ["slots.x", "copy.deepcopy(slots).x"],
    "point.x = 1": ["point == Point()", "repr(point)", "matches(point)"],
    "put()": ["get()"],
    "items[0] = 1": [
        *(
            "items[0]",
            "items[-1]",
            "items[:]",
            "0 in items",
            "items == [0]",
            "[*items]",
            "sum(items)",
            "f'{items}'",
        ),
        *(
            "[x for x in items]",
            "list(enumerate(items))",
            "list(zip(items, 'a'))",
            "first(*items)",
            "items + []",
        ),
        *(
            "'%s' % (items,)",
            "matches(items)",
            "list(delegate(items))",
            "json.dumps(items)",
            "items.count(0)",
        ),
        *("list(itertools.chain(items))", "list(map(str, items))", "next(reversed(items))", "bytes(items)"),
        *(
            "bisect.bisect(items, 0)",
            "heapq.nsmallest(1, items)",
            "functools.reduce(max, items)",
            "deque(items)[0]",
        ),
    ],
    "items.clear()": ["len(items)", "not items", "1 if items else 0", "(items or 1) == 1"],
    **{
        change: ["items[:]"]
        for change in (
            *(
                "append(1)",
                "items[:] = []",
                "del items[0]",
                "x = items; x += [1]",
                "heapq.heappush(items, 1)",
            ),
            *(
                "list.append(items, 1)",
                "functools.partial(items.append, 1)()",
                "list(map(items.append, 'a'))",
            ),
            *("operator.setitem(items, 0, 1)", "append(*[1])", "list(map(list.clear, [items]))"),
        )
    },
    "nested[0][0] = 1": [
        "nested == [[0]]",
        "repr(nested)",
        "[0] in nested",
        "list(itertools.chain.from_iterable(nested))",
    ],
    "stack.append(1)": ["len(stack)"],
    "table['a'] = 1": [
        *(
            "table['a']",
            "table.get('a')",
            "list(view)",
            "[v for k, v in table.items()]",
            "{**table}",
            "dict(table)",
        ),
        *("chained['a']", "matches(table)", "max('ab', key=lambda k: table.get(k, 0.5))", "table | {}"),
    ],
    "table['b'] = 1": [
        "'b' in table",
        "len(view)",
        "first(**table)",
        "(table.__setitem__('c', 1), list(table)[1])",
    ],
    "table[key] = 1": ["len(table)"],
    "members.add(1)": ["1 in members", "members & {1}", "{1} <= members", "set().union(members)"],
    "ring.rotate(); ring.append(1)": ["ring[-1]"],
    "ordered.move_to_end('a')": ["repr(ordered)"],
    "defaults['a']": ["len(defaults)"],
    "counter.update('a')": ["counter['a']"],
    "user['a'] = 1": ["user['a']", "user.data['a']"],
    "weak.add(thing)": ["thing in weak"],
    "next(ticket)": ["next(ticket)"],
    "for _ in stream: break": ["next(stream)"],
    "raw[0] = 1": ["raw[0]", "raw.decode()", "window[0]"],
    "window[0] = 1": ["raw[0]"],
    "packed[0] = 1": ["packed[0]", "list(packed)"],
    "print(1, file=text)": ["text.getvalue()"],
    "thing.part = None": ["alive() is None", "len(registry)", "watcher.alive"],
    "show.register(int, str)": ["show(1)"],
    "Shape.register(Point)": ["issubclass(Point, Shape)"],
    "Thing.__bool__ = lambda self: False": ["bool(thing)"],
    "defaulted.__defaults__ = (1,)": ["defaulted()"],
    "'{a}'.format_map(defaults)": ["len(defaults)"],
    "next(teed)": ["next(stream)"],
    "urgent[0] = 9": ["jobs.put([5]) or jobs.get()"],
    "remembered(1)": ["remembered.cache_info().misses"],
}


@pytest.mark.parametrize(
    ("change", "look"), [(change, look) for change in CONFLICTS for look in CONFLICTS[change]]
)
def test_both_orders_are_seen(change, look):
    code = compile(
        f"{WORLD}\ndef change():\n    {change}\ndef look():\n    return repr({look})", "<world>", "exec"
    )

    def program(run):
        exec(code, names := {"__name__": __name__})
        return run(names["change"], names["look"])

    in_order, reverse = (
        program(lambda change, look: (change(), look())[1]),
        program(lambda change, look: look()),
    )
    assert in_order != reverse
    assert {in_order, reverse} <= outcomes(program, lambda change, look: threads.run(change, look)[1])


def test_a_shared_generator_can_be_entered_twice():
    def program():
        box = SimpleNamespace(x=0)
        shared = (box.x for _ in "ab")
        try:
            threads.run(lambda: next(shared), lambda: next(shared))
        except ValueError:
            return "already executing"

    assert outcomes(program) == {None, "already executing"}


def test_c_code_goes_on_after_python_code_that_it_calls():
    def program():
        items, box = [], SimpleNamespace(x=0)
        return threads.run(lambda: items.extend(box.x for _ in "ab"), lambda: len(items))[1]

    assert outcomes(program) == {0, 1, 2}


def test_c_code_goes_on_after_unwatched_code_that_it_calls():
    def program():
        items = [[0], [0]]
        return threads.run(lambda: len(list(map(copy.copy, items))), items.pop)[0]

    assert outcomes(program) == {1, 2}


def test_c_functions_as_threads_and_as_targets():
    def program():
        log = []

        def start():
            threading.Thread(target=log.append, args="b").start()

        threads.run(start, functools.partial(log.append, "a"))
        return "".join(log)

    assert outcomes(program) == {"ab", "ba"}


def test_instructions_with_long_arguments():
    padding = "".join(f"    if box is None: box.a{n}\n" for n in range(300))
    exec(f"def increment(box):\n{padding}    box.n += 1", names := {"__name__": "long"})

    def program():
        box = SimpleNamespace(n=0)
        threads.run(lambda: names["increment"](box), lambda: names["increment"](box))
        return box.n

    assert outcomes(program) == {1, 2}


def test_what_is_not_shared_makes_no_schedule():
    def work():
        made = {word: [len(word)] for word in sorted("private data".split())}
        return sum(number for numbers in made.values() for number in numbers)

    assert nondet(lambda: threads.run(work, work, work))().all() == [(11, 11, 11)]


def test_watch_names_the_only_modules_to_watch():
    def program(watch, is_given=False):
        workers = (made := cases.LostUpdate(False)).workers
        threads.run(*(workers if is_given else [lambda each=each: each() for each in workers]), watch=watch)
        return made.value

    assert outcomes(program, ["tests.threads"]) == outcomes(program, ["json"], True) == {1, 2}
    assert outcomes(program, ["json"]) == {2}
    for wrong in ("json", ["no_such_module"]):
        with pytest.raises(UsageError, match="watch"):
            outcomes(program, wrong)


def test_an_import_takes_no_turns(tmp_path, monkeypatch):
    (tmp_path / "loaded_late.py").write_text("table = {}\nfor n in range(3): table[n] = n")
    monkeypatch.syspath_prepend(tmp_path)

    def count(log):
        import loaded_late

        log.append(len(loaded_late.table))

    def program():
        log = []
        threads.run(lambda: count(log), lambda: log.append(0))
        return tuple(log)

    assert outcomes(program) == {(3, 0), (0, 3)}


def test_every_instruction_is_known():
    names = {name for name, code in dis.opmap.items() if code < 256 and not name.startswith("INSTRUMENTED")}
    assert names - opcodes.PRIVATE - set(opcodes.ACTIONS) == set()


@pytest.mark.parametrize("module", ["asyncio.base_events", "contextlib", "dataclasses", "typing"])
def test_the_stack_of_real_code_is_understood(module):
    pending, count = [__import__(module, fromlist="_").__loader__.get_code(module)], 0
    while pending:
        code = pending.pop()
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        count += len(sites := opcodes.sites_of(code, only_calls=False, has_lines=True))
        assert all(
            0 <= site.slot <= opcodes.count_locals(code) + code.co_stacksize - site.count
            for site in sites.values()
        )
    assert count > 300


def test_code_that_cannot_be_watched_is_named(monkeypatch):
    def unclear(code, *options):
        if code.co_name == "odd":
            raise ValueError
        return opcodes.sites_of(code, *options)

    def odd():
        pass

    monkeypatch.setattr("nondet.threads.bytecode.scope.sites_of", unclear)
    with pytest.warns(RuntimeWarning, match="cannot watch .*odd in"):
        outcomes(lambda: threads.run(odd))


COVERED = """
from nondet import nondet, threads
box = [0]
def increment():
    box[0] += 1
    return box[0]
def program():
    box[0] = 0
    return threads.run(increment, increment)
print(nondet(program)().detailed().all())
"""


def test_under_coverage_the_paths_are_the_same_and_the_threads_lines_count(tmp_path):
    def output(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            [sys.executable, "-W", "error", *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    (tmp_path / "covered.py").write_text(COVERED)
    plain = output("covered.py")
    assert "value=(1, 1)" in plain
    assert output("-m", "coverage", "run", "--include=covered.py", "covered.py") == plain
    output("-m", "coverage", "report", "--fail-under=100")
