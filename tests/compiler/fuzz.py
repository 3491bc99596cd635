"""Random program source, to compare the two engines. `python -m tests.compiler.fuzz 50000` runs that many."""

import linecache
import random
import sys
import warnings

from nondet import CompileWarning, LimitReached, nondet
from tests.conftest import STRATEGIES

PRELUDE = """
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from itertools import product
from nondet import choice, cost, fail, nondet, note, pick, record, require, visit

STEPS = [1, 2]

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
"""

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
    "; (yield down(2)); (yield record(abs, {e})); (yield choice([{e}, {e}])); table[{k} % 2][0]"
)
SIMPLE = (
    "a; b; c; 0; 1; 2; (yield choice((0, 1))); (yield choice(range(3))); (yield from choice(STEPS))"
    "; (yield choice(given)); (yield (choice((1, 2)) if a else pick([0, 3])))"
)
STATEMENTS = (
    "a = {e}; b = {e}; c += {e}; a, b = {e}, a; a = b = {e}; a: int = {e}; a = yield choice((0, 1, 2))"
    "; require({e} != 1); require({e} < 3, f'{{a}}'); yield cost({k}, 0); yield visit((a, b)); yield note({e})"
    "; assert {e} < 50, {e}; a, *_, b = {e}, {e}"
)
LOOPS = {
    "": "i in range({k}); i in range(1, 5, 2); i in (1, 2); i in given; i in b'ab'; i, _ in product((0, 1), 'ab')"
    "; i, j in enumerate(reversed(given), 1); i, *_ in table; i in [a, b]",
    "xs": "i in xs; i in reversed(xs); i, j in enumerate(xs); i, j in zip(xs, given); i in sorted(xs)",
    "d": "i in d; i, j in d.items(); i in d.values(); i in list(d)",
    "s": "i in sorted(s)",
    "grid": "i, ys in enumerate(grid)",
}


class Writer:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.names = rng.sample(list(STATE), rng.randint(0, 4))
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
            return ["try:", "    require(6 // a != 3)", "except ZeroDivisionError as error:", "    b += 1"]
        cases = ["case (0, b):", self.fill("case (_, c) if {e}:"), "case _:"][: rng.randint(1, 3)]
        bodies = [line for case in cases for line in [case, *self.block(depth - 1, in_loop)]]
        return [self.fill("match {k}, {k}:"), *("    " + line for line in bodies)]

    def source(self):
        rng = self.random
        body = [line for _ in range(rng.randint(1, 2)) for line in self.block(2)]
        starts = {name: rng.choice(STATE[name][0]) for name in STATE if STATE[name][0]}
        starts = [
            s if s.startswith(("def", "bump")) else f"{n} = {s}" for n, s in starts.items() if n in self.names
        ]
        starts.sort(key=lambda start: (not start.startswith("xs"), not start.startswith("grid")))
        defaults = ["xs = [1, 2]", "ys = [3]", "grid = [[0], [1]]"]
        head = ["a = b = c = 0", "yield note('')", *defaults, *"\n".join(starts).splitlines()]
        shown = [name for name in ("xs", "ys", *self.names) if name not in ("u", "bump", "ask")]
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
    """Return all that a user can see of a search."""
    found, ending = [], None
    run = search.detailed().run()
    try:
        found.extend(run)
    except LimitReached:
        ending = "limit"
    except Exception as error:
        ending = "NameError" if isinstance(error, NameError) else repr(type(error))
        ending += error.__notes__[0].partition(", which")[0]
    stats = run.stats
    return found, ending, stats.nodes, stats.failures, stats.depth


def compare(seed):
    """Check one program under every strategy. Return whether it ever fell back to replay."""
    text = Writer(seed).source()
    function = load(text, name := f"<program {seed}>", dict(SHARED))["program"]
    arguments = ([1, 2], [[0, 1], [2]]) if seed % 2 else ((1, 2), ((0, 1), (2,)))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for strategy, order in STRATEGIES.items():
            replayed, resumed = (
                behaviour(order(nondet(function, compiled=compiled)(*arguments)).limit(nodes=40))
                for compiled in (False, True)
            )
            assert resumed == replayed, f"seed {seed}, {strategy}:\n{text}\n{resumed}\n{replayed}"
    del linecache.cache[name]
    reasons = {str(warning.message) for warning in caught if warning.category is CompileWarning}
    # Python has its own ways with a dict that changes under a loop, and only replay knows them.
    assert all("changed while a loop" in reason for reason in reasons), f"seed {seed}:\n{text}\n{reasons}"
    return bool(reasons)


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    fell_back = differed = 0
    for seed in seeds:
        try:
            fell_back += compare(seed)
        except AssertionError as difference:
            differed += 1
            print(difference, flush=True)
    print(f"{len(seeds)} programs: {differed} differed, {fell_back} fell back")
    sys.exit(bool(differed))
