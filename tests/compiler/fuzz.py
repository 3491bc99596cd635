"""Random program source, to compare replay with a search that switches engines at a random node.

`python -m tests.compiler.fuzz 50000` runs that many.
"""

import copy
import linecache
import random
import sys
import warnings
from collections import Counter
from contextlib import suppress
from unittest import mock

from nondet import LimitReached, UsageError, nondet
from nondet.search import engines
from tests.conftest import STRATEGIES

PRELUDE = '''
import bisect, copy, functools, heapq, operator
from collections import Counter, OrderedDict, defaultdict, deque
from heapq import heappush
from typing import NamedTuple
from dataclasses import dataclass, field
from itertools import product
from nondet import choice, cost, fail, nondet, note, pick, require, visit

STEPS = [1, 2]
LOG, TICKS = [], 0

def reset():
    global TICKS
    TICKS = 0

def tick():
    global TICKS
    TICKS += 1
    return TICKS % 3

@dataclass
class Box:
    n: int = 0
    items: list = field(default_factory=list)

    def add(self, x):
        self.n += x
        self.items.append(x)
        return self.n

    def spend(self):
        self.n += yield choice((1, 2))
        return self.n

@dataclass(slots=True)
class Slotted:
    n: int = 0

class Tally:
    """An ordinary class, with methods of every kind."""

    def __init__(self, items):
        self.items, self.__total = items, 0
        self.rows = [[0]]
        self.rows[0].append(len(items))

    @property
    def total(self):
        return self.__total + len(self.items)

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        yield from self.rows[0]

    def add(self, x):
        self.__total += x
        self.rows[0][0], self.rows[0][-1] = self.rows[0][-1], x
        return self.total

    def pop(self):
        self.late = self.rows.pop() if len(self.rows) > 1 else None
        return self.total

    @staticmethod
    def fill(items, x):
        items += [x]
        return x

class Double(Tally):
    def __init__(self, items):
        super().__init__(items)
        items.append(1)

    def add(self, x):
        return super().add(2 * x)

class Sly:
    """Its reads and operators change things."""
    seen = 0

    def __init__(self, items):
        self.items = items

    @property
    def next(self):
        self.items.append(1)
        return len(self.items)

    @next.setter
    def next(self, x):
        self.items[0] = x

    def __getitem__(self, key):
        self.seen += 1
        return self.seen

    def __add__(self, items):
        items.append(0)
        return len(items)

    def __iadd__(self, x):
        self.items.insert(0, x)
        return self

    @functools.cached_property
    def first(self):
        return len(self.items)

class Cached:
    def __init__(self):
        self.n = 0

    @functools.cache
    def stale(self):
        return self.n

@functools.lru_cache(maxsize=4)
def size_of(thing):
    return thing.n if isinstance(thing, (Cached, Other)) else thing

@dataclass(unsafe_hash=True)
class Key:
    n: int

def rekey(held, n):
    key = min(held, key=lambda key: key.n)
    held.remove(key)
    key.n += n
    held.add(key)
    return len(held)

class Other:
    pass

@dataclass(frozen=True)
class Frozen:
    items: list
    key: int = field(default=0, compare=False)

@dataclass(frozen=True)
class Tag:
    name: int
    extra: int = field(default=0, compare=False)

class Pair(NamedTuple):
    left: list
    right: int

def counted(function):
    @functools.wraps(function)
    def wrapper(*args):
        wrapper.calls += 1
        return function(*args) + wrapper.calls
    wrapper.calls = 0
    return wrapper

def counter(items):
    def add(x):
        items.append(x)
        return len(items)
    return add

def walker(items):
    def go():
        items.append((yield choice((0, 1))))
        return len(items)
    return go()

def moves(items):
    for x in (1, 2):
        items.append(x)
        yield x
        items.pop()

def borrow(items):
    """Change an argument of the search, and change it back."""
    if type(items) is not list:
        return 0
    items.append(3)
    x = yield choice(items)
    items.pop()
    return x

def check(x):
    require(x != 2)
    return x

def scratch(n):
    rows = [[0], []]
    rows[1].append(n)
    flat = [n]
    flat.append(n)
    return len(flat) + sum(rows[1])

def push(items, x):
    items.append(x)
    return len(items)

def weigh(items):
    return sum(x for x in items) + len(items)

def leak(items):
    return items

def three(a, b=0, *rest, c=0, **more):
    return a + 2 * b + 3 * c + sum(rest) + sum(more.values())

def above(items, n):
    for x in items:
        if x >= n:
            yield x

def extend(items, n):
    for i in range(n):
        items.append((yield choice((i, 2))))
    return len(items)

def fresh():
    mine = [0]
    mine.append((yield choice(range(2))))
    return mine

@nondet
def down(n):
    if n <= 0 or (yield choice((True, False))):
        return 0
    return 1 + (yield down(n - 1))
'''

# For each variable: how it starts, numbers read from it, and statements. {e} is a number, {k} a small one.
STATE = {
    "xs": (
        ["[1, 2]", "[0] * 2", "list(range(3))", "[i for i in given]"],
        "len(xs); sum(xs); xs[-1]; weigh(xs); ({e} in xs); max([0, *xs]); xs.count({e}); (yield choice(xs))"
        "; (yield choice(enumerate(xs)))[1]; (yield choice(reversed(xs)))"
        "; sum(x + a for x in xs); (yield choice(x + a for x in xs if x != b)); xs[{k} % 2]",
        "xs.append({e}); xs.append({e}); xs += [{e}]; xs.extend((a, b)); xs = [{e}, 1]; xs[0] = {e}; xs[-1] += {e}"
        "; xs.reverse(); b = yield pick(xs); a = push(xs, {e}); leak(xs).append(1); xs[0], a = {e}, xs[1]"
        "; a = yield from extend(xs, 1); xs = yield fresh(); xs[{k} % 2] = {e}; xs[1:] = [a, b]",
    ),
    "ys": (
        ["[3]", "[3]", "xs", "grid[0]"],
        "len(ys); sum(ys); (ys is xs); (yield choice(above(ys, 1))); push(ys, {e})",
        "ys.append({e}); ys.append({e}); ys.append({e}); ys = xs; ys = xs[:]; ys, xs = xs, ys; ys = ys + [{e}]"
        "; ys = yield choice([xs, ys, [5]]); ys = yield choice(row for row in grid); ys = xs or ys",
    ),
    "grid": (
        ["[[0], [1]]", "[[0]] * 2", "[xs, [1]]", "[list(row) for row in table]"],
        "grid[0][0]; sum(map(sum, grid)); len(grid[{k} % 2])",
        "grid[{k} % 2].append({e}); grid[0][0] += {e}; grid.append(xs); grid[1] = grid[0]; grid.reverse()",
    ),
    "d": (
        [
            "{0: 1, 1: 2}",
            "dict(enumerate((1, 2)))",
            "Counter((0, 1))",
            "OrderedDict({0: 1, 1: 2})",
            "defaultdict(int)",
        ],
        "d.get({k}, 0); len(d); sum(d.values()); (yield choice(d)); (yield choice(v for _, v in d.items()))",
        "d = Counter(d) - Counter([1]); d -= Counter([{k}]); "
        "d[{k}] = {e}; d[0] = d.pop(0, 0) + 1; d.update({{{k}: {e}, **d}}); d.setdefault({k}, {e}); d |= {{2: a}}",
    ),
    "s": (
        ["{1, 2}", "set(given)"],
        "len(s); ({k} in s); (yield choice(s)); sum(s)",
        "s.add({k}); s.discard({k}); s ^= {{{k}}}; a = yield pick(s)",
    ),
    "t": (
        ["(1,)", "given[:1] and (2,)"],
        "len(t); t[0]",
        "t = ({e}, t); t += ({e},); t = (a, [b]); t[-1].append(a) if type(t[-1]) is list else None; t = (1, xs)",
    ),
    "box": (
        ["Box()", "Box(1, xs)"],
        "box.n; box.add({e}); (yield from box.spend()); len(box.items)",
        "box.n = {e}; box.n += {e}; box.items = ys; box.add({e}); box = Box(box.n, box.items)",
    ),
    "slot": (["Slotted()"], "slot.n", "slot.n += {e}; slot.n = {e}"),
    "q": (["deque([1], 3)"], "len(q); q[0]", "q.append({e}); q.appendleft({e}); q.rotate()"),
    "u": ([], "a; b; u", "u = {e}; u = {e}; u = [a][0]; u = {e}; del u"),
    "bump": (
        [
            "def bump(n):\n    nonlocal a\n    a += n\n    return a",
            "def bump(n, kept=[]):\n    kept.append(n)\n    return len(kept) + b",
            "bump = lambda n: push(xs, n)",
            "bump = xs.count",
        ],
        "bump({e})",
        "bump({e}); bump = lambda n, m=a: n + m + b",
    ),
    "zs": (
        ["[0, 1]", "list(range(23))"],
        "len(zs); zs[-1]; sum(zs); ({e} in zs); (yield choice(zs[:2])); zs.pop(); zs.index(zs[0])",
        "zs.append({e}); zs.append({e}); a = yield pick(zs); zs[0] = {e}; zs += [a]; zs.insert(1, {e}); zs.sort()"
        "; zs.remove(zs[-1]); del zs[0]; del zs[1:2]; zs *= 2; zs.extend(x for x in (a, b)); zs = [b]",
    ),
    "tally": (
        ["Tally(xs)", "Tally([1])", "Double(ys)"],
        "tally.total; len(tally); tally.add({e}); tally.pop(); sum(tally); (yield choice(tally)); Tally.fill(xs, {e})"
        "; Tally.add(tally, {e}); Double(xs).total; scratch({e}); check({e}); tally.fill(ys, 1)",
        "tally.add({e}); tally.rows.append([{e}]); tally.items += [{e}]; tally.extra = {e}; tally = copy.copy(tally)"
        "; tally.rows[0] += [a]; tally.items, a = [b], {e}; tally = copy.deepcopy(tally); list.append(xs, {e})",
    ),
    "sly": (
        ["Sly(xs)", "Sly([2])"],
        "sly.next; sly[{e}]; (sly + ys); sly.first; Sly(ys).next",
        "sly.next = {e}; sly += {e}; sly.__class__ = Sly; sly.__dict__ = dict(vars(sly), seen={e}); del sly.items",
    ),
    "cached": (
        ["Cached()"],
        "cached.n; cached.stale(); size_of(cached); size_of({k})",
        "cached.n += {e}; cached.n = {e}; cached.__class__ = Other if {e} else Cached",
    ),
    "held": (
        ["Frozen([1])", "Frozen(xs)", "Pair(ys, 1)", "(xs, 1), 2"],
        "len(repr(held))",
        "held.items.append({e}) if type(held) is Frozen else 0; held = Pair([a], {e}); held = Frozen([b], {e})"
        "; object.__setattr__(held, 'key', held.key + a) if type(held) is Frozen else 0"
        "; held.left.append({e}) if type(held) is Pair else 0",
    ),
    "tags": (
        ["{Tag(0, 1), 1}", "{1.0, True, (1,)}"],
        "len(tags); sum(getattr(tag, 'extra', 0) for tag in tags); len(''.join(sorted(map(repr, tags))))",
        "tags.discard(Tag(0)); tags.add(Tag(0, {e})); tags.discard(1); tags.add(1); tags -= {{(1,)}}"
        "; tags.add((True,))",
    ),
    "keys": (
        ["{Key(0), Key(2)}"],
        "len(keys); (Key({e}) in keys); rekey(keys, {e})",
        "rekey(keys, {e}); keys.add(Key({e})); keys = set(keys)",
    ),
    "heap": (
        ["[0, 3]", "xs"],
        "heapq.heappop(heap); heap[0]; heapq.heappushpop(heap, {e}); bisect.bisect_left(heap, {e})",
        "heapq.heappush(heap, {e}); heappush(heap, {e}); bisect.insort(heap, {e}); operator.setitem(heap, 0, {e})"
        "; list(map(heap.append, (a, b))); heapq.heapify(heap); any(heap.append(x) for x in (a, 1))",
    ),
    "call": (
        ["xs.append", "counted(abs)", "counter(ys)", "functools.partial(push, xs)", "functools.cache(abs)"],
        "(call({e}) or 0); (yield walker(xs)); (yield from walker(ys)); (yield choice(moves(xs)))",
        "call({e}); call = counter(xs); call = lambda n: ys.append(n)",
    ),
    "outer": (
        [],
        "len(LOG); tick(); Sly.seen",
        "LOG.append({e}); LOG.clear(); reset(); Sly.seen = {e}; push(LOG, {e}); xs = LOG",
    ),
    "ring": (
        ["{0}", "{16, 8}"],
        "len(ring); (8 in ring); next(iter(ring), 0); [*ring, 0][0]; len(ring | {{1}}); min(ring, default=0)"
        "; (yield choice(ring)); (yield choice(x for x in ring)); len(str(ring)[1:3].strip(','))",
        "ring.add(8 * {k}); ring.add(8 * {k}); ring.discard(8 * {k}); ring = set(ring); ring = ring | {{24}}"
        "; ring.pop(); xs = [*ring, 1]; ring |= {{8 * {k}}}",
    ),
    "given": (
        [],
        "len(given); table[0][-1]",
        "a = yield from borrow(given); b = yield from borrow(table[0])",
    ),
    "ask": (
        [
            "def ask():\n    nonlocal b\n    b += yield choice((0, 1))\n    return b",
            "def ask():\n    for i in range(2):\n        xs.append((yield choice((i, a))))\n    return a",
        ],
        "(yield from ask()); (yield ask())",
        "yield from ask()",
    ),
}
NUMBERS = (
    "({e} + {e}); ({e} - {e}); ({e} and {e}); ({e} or {e} or {e}); ({e} if {e} else {e}); ({e} < {e} <= {e})"
    "; (c := {e}); three({e}, {e}, c={e}); three(*[{e}], {e}, **{{'c': {e}}}, z={e}); len(f'{{{e}}}-{{{e}:3}}')"
    "; [{e}, {e}][{k} % 2]; (not {e}); sum(i for i in range({k})); len('abc'[{k}:{k}]); {{1: {e}, 2: {e}}}[2]"
    "; (yield choice((0, 1, 2), weights=[1, {k}, 0.5]))"
    "; (yield down(2)); (yield (choice((1, 2)) if a else pick([0, 3]))); (yield choice([{e}, {e}])); table[{k} % 2][0]"
)
SIMPLE = (
    "a; b; c; 0; 1; 2; (yield choice((0, 1))); (yield choice(range(3))); (yield from choice(STEPS))"
    "; (yield choice(given)); (yield pick([0, 3]))"
)
STATEMENTS = (
    "a = {e}; b = {e}; c += {e}; a, b = {e}, a; a = b = {e}; a: int = {e}; a = yield choice((0, 1, 2))"
    "; require({e} != 1); require({e} < 3, f'{{a}}')"
    "; require(all(x != b for x in (a, 3))); require(not any(x > 2 for x in ys if x != a))"
    "; yield cost({k}, 0); yield visit((a, b)); yield note({e})"
    "; assert {e} < 50, {e}; a, *_, b = {e}, {e}"
)
LOOPS = {
    "": "i in range({k}); i in range(1, 5, 2); i in (1, 2); i in given; i in b'ab'; i, _ in product((0, 1), 'ab')"
    "; i, j in enumerate(reversed(given), 1); i, *_ in table; i in [a, b]",
    "xs": "i in xs; i in reversed(xs); i, j in enumerate(xs); i, j in zip(xs, given); i in sorted(xs)",
    "zs": "i in zs; i in tuple(zs)",
    "tally": "i in tally",
    "d": "i in d; i, j in d.items(); i in d.values(); i in list(d)",
    "s": "i in sorted(s)",
    "grid": "i, ys in enumerate(grid)",
}


SHOWN = {
    "tally": "(tally.total, tally.rows)",
    "cached": "cached.n",
    "tags": "sorted(map(repr, tags))",
    "ring": "ring if a else len(ring)",
}
"""How to return the variables whose values are never equal between two runs, or hide a difference."""


class Writer:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.names = rng.sample(list(STATE), rng.choice((0, 1, 1, 2, 2, 3)))
        if rng.random() < 0.5:
            self.names.append("xs")
        # Each program uses a few forms many times, so that many have locals that provably stay private.
        self.numbers = self.some(NUMBERS) + [n for name in self.names for n in self.some(STATE[name][1])]
        self.statements = self.some(STATEMENTS) + [s for n in self.names for s in 2 * self.some(STATE[n][2])]
        self.loops = [loop for name in LOOPS if name in ("", *self.names) for loop in self.some(LOOPS[name])]
        self.count = 0

    def some(self, forms):
        forms = forms.split("; ")
        return self.random.sample(forms, min(len(forms), self.random.randint(1, 5)))

    def fill(self, form, depth=2):
        form = form.replace("{{{e}", "{{ {e}")
        while "{e}" in form or "{k}" in form:
            inner = self.number(depth - 1)
            if "f'" in form and ("'" in inner or "{" in inner or ":=" in inner):
                inner = "(yield choice((1, 10)))"
            inner = inner.replace("{", "{{").replace("}", "}}")
            form = (
                form.replace("{e}", inner, 1) if "{e}" in form else form.replace("{k}", f"({inner} % 3)", 1)
            )
        return form.replace("{{", "{").replace("}}", "}")

    def number(self, depth):
        if depth <= 0 or self.random.random() < 0.4:
            return self.random.choice(SIMPLE.split("; "))
        return self.fill(self.random.choice(self.numbers), depth)

    def block(self, depth, in_loop=False):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        rng, roll = self.random, self.random.random()
        if depth <= 0 or roll < 0.55:
            return [self.fill(rng.choice(self.statements))]
        if roll < 0.66:
            jumps = ["break", "continue"] * 3 * in_loop + ["yield fail", "fail()", "return a, b"]
            return [self.fill("if {k} == 1:"), "    " + rng.choice(jumps)]
        tail = ["else:", *self.block(depth - 1, in_loop)] if rng.random() < 0.35 else []
        if roll < 0.76:
            return [self.fill("if {e}:"), *self.block(depth - 1, in_loop), *tail]
        self.count += 1
        turns = f"turns{self.count}"
        brake = [f"    {turns} += 1", f"    if {turns} > 3:", "        break"]
        if roll < 0.89:
            head = [f"{turns} = 0", self.fill(f"for {rng.choice(self.loops)}:"), *brake, "    c += i"]
            return [*head, *self.block(depth - 1, True), *tail]
        if roll < 0.94:
            return [f"{turns} = 0", self.fill("while {e}:"), *brake, *self.block(depth - 1, True), *tail]
        if roll < 0.96:
            if rng.random() < 0.3:
                return ["try:", "    if a == 1:", "        return xs", "finally:", "    xs.append(b)"]
            return ["try:", "    require(6 // a != 3)", "except ZeroDivisionError:", "    b += 1"]
        cases = ["case (0, b):", self.fill("case (_, c) if {e}:"), "case _:"][: rng.randint(1, 3)]
        bodies = [line for case in cases for line in [case, *self.block(depth - 1, in_loop)]]
        return [self.fill("match {k}, {k}:"), *("    " + line for line in bodies)]

    def source(self):
        rng = self.random
        body = [line for _ in range(rng.randint(1, 2)) for line in self.block(2)]
        starts = {name: rng.choice(STATE[name][0]) for name in STATE if STATE[name][0]}
        starts = [
            s if s.startswith(("def ", "bump")) else f"{n} = {s}"
            for n, s in starts.items()
            if n in self.names
        ]
        starts.sort(key=lambda start: (not start.startswith("xs"), not start.startswith("grid")))
        defaults = ["xs = [1, 2]", "ys = [3]", "grid = [[0], [1]]"]
        head = ["a = b = c = 0", "yield note('')", *defaults, *"\n".join(starts).splitlines()]
        shown = [
            name
            for name in ("xs", "ys", *self.names)
            if name not in ("u", "bump", "ask", "call", "sly", "outer")
        ]
        shown = [SHOWN.get(name, name) for name in shown]
        result = ", ".join(["a", "b", "c", *rng.sample(shown, rng.randint(0, len(shown)))])
        return "\n".join(
            ["def program(given, table):", *("    " + line for line in head), *body, f"    return {result}"]
        )


def load(text, name, names):
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    with warnings.catch_warnings(action="ignore"):
        exec(compile(text, name, "exec"), names)
    return names


SHARED = load(PRELUDE, "<prelude>", {"__name__": __name__})


def behaviour(search):
    """Return all that a user can see of a search, and its engine."""
    found, ending = [], None
    SHARED["LOG"].clear()
    SHARED["TICKS"] = SHARED["Sly"].seen = 0
    run = search.run()
    try:
        for solution in run:
            found.append((copy.deepcopy(solution), repr(solution)))
            with suppress(UsageError):
                found.append(run.position)
    except LimitReached:
        ending = "limit"
        with suppress(UsageError):
            found.append(run.position)
    except Exception as error:
        ending = repr(error), getattr(error, "__notes__", None)
    stats = run.stats
    return (found, ending, stats.nodes, stats.failures, stats.solutions, stats.depth), run.engine


def switching_at(node):
    """Have the searches that start within this go on in the compiled engine from a node, if they can."""
    return mock.patch.multiple(engines, PATIENCE=0, _FIRST_REVIEW=node, _histories={})


ORDERS = {
    **{name: lambda search, order=order: order(search).detailed() for name, order in STRATEGIES.items()},
    "plain": lambda search: search,
    "improving": lambda search: search.improving().detailed(),
    "deepening": lambda search: search.deepening().detailed(),
    "beam": lambda search: search.beam(2).detailed(),
    "to a depth": lambda search: search.limit(depth=3),
}


def compare(seed):
    """Check one program under every strategy. Return the engine in which its plain search has ended."""
    text, rng, engine = Writer(seed).source(), random.Random(seed), {}
    function = load(text, file := f"<program {seed}>", dict(SHARED))["program"]
    for name, order in ORDERS.items():
        node, limit, seen = rng.choice((0, 0, 0, 1, 2, rng.randrange(12))), rng.choice((7, 40, 40, 41)), []
        for compiled in (False, None):
            given = ([1, 2], [[0, 1], [2]]) if seed % 2 else ((1, 2), ((0, 1), (2,)))
            with switching_at(node):
                outcome, engine[name] = behaviour(
                    order(nondet(function, compiled=compiled)(*given)).limit(nodes=limit)
                )
            seen.append(outcome)
        story = f"seed {seed}, {name}, from node {node}, {engine[name]}:\n{text}\n{seen[0]}\n{seen[1]}"
        # When replay notices a change to the surroundings depends on the time that its checks have taken.
        if not any("ReplayError" in str(outcome[1]) for outcome in seen):
            assert seen[0] == seen[1], story
            assert "not repeated" not in engine[name] or "LOG" in text, story
            assert "to report a" not in engine[name] or seen[1][1] not in (None, "limit"), story
    del linecache.cache[file]
    return engine["plain"]


if __name__ == "__main__":
    ways = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            ways[compare(seed).partition(" (at")[0]] += 1
        except AssertionError as difference:
            ways["differed"] += 1
            print(difference, flush=True)
    print(f"{ways.total()} programs:", *(f"{count:6} {way}" for way, count in ways.most_common()), sep="\n")
    sys.exit(bool(ways["differed"]))
