"""Random threaded programs, and a model of them that tries every order, with no reduction and no code of nondet's.

A program is written out as Python for `threads.run`, and as flat instructions for the model.
`python -m tests.threads.oracle 0 1000` compares the two on more programs than the tests do.
"""

import queue
import random
import sys
import threading
import time
from types import SimpleNamespace
from typing import NamedTuple

from nondet import Deadlock, choose, nondet, require, threads

SOURCE = {
    "read": "seen += (s.{0},)",
    "write": "s.{0} = len(seen) + me",
    "append": "items.append(me)",
    "len": "seen += (len(items),)",
    "store": "table['{0}'] = me",
    "get": "seen += (table.get('{0}', 0),)",
    "delete": "table.pop('{0}', 0)",
    "keys": "seen += (''.join(table),)",
    "locked": "seen += ({0}_lock.locked(),)",
    "sleep": "sleep({1})",
    "put": "mail.put(me)",
    "take": "seen += (mail.get(),)",
    "set": "event.set()",
    "is_set": "seen += (event.is_set(),)",
    "choose": "seen += (choose((0, 1)),)",
    "require": "require(not (seen and seen[-1]))",
    "spin": "while not s.{0}: pass",
}
SIMPLE = [*SOURCE, *["read", "write"] * 5, "put", "store"]
BLOCKS = ["with", "with", "with", "if", "if", "try", "timed", "wait", "notify", "notify"]
HEAD = "me={}, s=s, items=items, table=table, x_lock=x_lock, y_lock=y_lock, cond=cond, mail=mail, event=event"


def generate(seed):
    rng = random.Random(seed)
    simple, blocks = rng.sample(SIMPLE, 7), rng.sample(BLOCKS, 4)

    def body(size):
        statements = []
        while size > 0:
            inner = rng.randint(1, size - 1) if size > 1 and rng.random() < 0.5 else 0
            kind = rng.choice(blocks if inner else simple)
            statements.append((kind, rng.choice("xxy"), rng.randint(1, 2), body(inner)))
            size -= 1 + inner
        return statements

    count = rng.choice([2, 3, 3])
    return [body(rng.randint(1, 7 - count)) for _ in range(count)]


def lines(statements):
    for kind, name, number, inner in statements:
        inner = [f"    {line}" for line in lines(inner)]
        if kind in SOURCE:
            yield SOURCE[kind].format(name, number)
        elif kind in ("with", "if"):
            yield from [f"with {name}_lock:" if kind == "with" else f"if s.{name}:", *inner]
        elif kind in ("try", "timed"):
            how = "False" if kind == "try" else f"timeout={number}"
            yield from [f"if {name}_lock.acquire({how}):", *inner, f"    {name}_lock.release()"]
        elif kind == "wait":
            yield from ["with cond:", f"    if not s.{name}: cond.wait()", *inner]
        else:
            yield from ["with cond:", *inner, f"    cond.notify({number})"]


def by_nondet(program, preemptions):
    source = "".join(
        f"def thread{me}({HEAD.format(me)}, sleep=sleep, choose=choose, require=require, len=len):\n    seen = ()\n"
        + "".join(f"    {line}\n" for line in lines(statements))
        + "    return seen\n"
        for me, statements in enumerate(program, 1)
    )
    code = compile(source, "<program>", "exec")

    def outcome():
        names = {"__name__": "program", "sleep": time.sleep, "choose": choose, "require": require}
        names |= {"s": SimpleNamespace(x=0, y=0), "items": [], "table": {}, "mail": queue.SimpleQueue()}
        names |= {"x_lock": threading.Lock(), "y_lock": threading.Lock(), "event": threading.Event()}
        names["cond"] = threading.Condition(threading.Lock())
        exec(code, names)
        try:
            functions = [names[f"thread{me}"] for me in range(1, len(program) + 1)]
            results = threads.run(*functions, preemptions=preemptions)
        except Deadlock:
            results = "deadlock"
        return results, names["s"].x, names["s"].y, tuple(names["items"]), tuple(names["table"].items())

    return nondet(outcome)()


def flat(statements):
    """Return instructions. The third item of one that may skip is how many it skips."""
    found = []
    for kind, name, number, inner in statements:
        inner, release, leave = flat(inner), [("release", name, 0)], [("release", "cond", 0)]
        if kind in SOURCE:
            found += [(kind, name, number)]
        elif kind == "with":
            found += [("acquire", name, 0), *inner, *release]
        elif kind == "if":
            found += [("if", name, len(inner)), *inner]
        elif kind in ("try", "timed"):
            found += [(kind, name, (len(inner) + 1, number)), *inner, *release]
        elif kind == "wait":
            waiting = [("enqueue", "cond", 0), ("wake", "", 0), ("acquire", "cond", 0)]
            found += [("acquire", "cond", 0), ("unless", name, 3), *waiting, *inner, *leave]
        else:
            found += [("acquire", "cond", 0), *inner, *[("notify", "", 0)] * number, *leave]
    return found


class Shared(NamedTuple):
    x: int = 0
    y: int = 0
    items: tuple = ()
    table: tuple = ()
    held: frozenset = frozenset()
    waiters: tuple = ()
    mail: tuple = ()
    is_set: bool = False


def step(shared, me, seen, instruction, is_due):
    """Return the ways that an instruction can go, as (shared, seen, skip), or None if it has to wait."""
    kind, name, number = instruction
    table, change, saw, skip = dict(shared.table), {}, (), 0
    match kind:
        case "read":
            saw = (getattr(shared, name),)
        case "write":
            change = {name: len(seen) + me}
        case "append":
            change = {"items": (*shared.items, me)}
        case "len" | "get" | "keys" | "locked" | "is_set":
            views = {"len": len(shared.items), "get": table.get(name, 0), "keys": "".join(table)}
            saw = ((views | {"locked": name in shared.held, "is_set": shared.is_set})[kind],)
        case "store" | "delete":
            table.update({name: me}) if kind == "store" else table.pop(name, 0)
            change = {"table": tuple(table.items())}
        case "put":
            change = {"mail": (*shared.mail, me)}
        case "take" if shared.mail:
            change, saw = {"mail": shared.mail[1:]}, shared.mail[:1]
        case "set":
            change = {"is_set": True}
        case "choose":
            return [(shared, (*seen, option), 0) for option in (0, 1)]
        case "require" if seen and seen[-1]:
            return []
        case "if" | "unless":
            skip = number * (bool(getattr(shared, name)) == (kind == "unless"))
        case "acquire" | "try" | "timed" if name not in shared.held:
            change = {"held": shared.held | {name}}
        case "try" | "timed" if kind == "try" or is_due:
            skip = number[0]
        case "release" | "enqueue":
            change = {"held": shared.held - {name}, "waiters": shared.waiters + (me,) * (kind == "enqueue")}
        case "notify":
            change = {"waiters": shared.waiters[1:]}
        case _:
            passes = {"require": True, "sleep": is_due, "wake": me not in shared.waiters}
            if not (getattr(shared, name) if kind == "spin" else passes.get(kind)):
                return None
    return [(shared._replace(**change), seen + saw, skip)]


def by_model(program, preemptions):
    codes = [flat(statements) for statements in program]

    def at(number, position, seen):
        """Return a thread's state. Its third item is the time left on its clock, if it has one."""
        kind, _, argument = codes[number][position] if position < len(codes[number]) else ("end", "", 0)
        return position, seen, {"sleep": argument}.get(kind, argument[1] if kind == "timed" else None)

    start = (Shared(), tuple(at(n, 0, ()) for n in range(len(codes))), None, preemptions)
    pending, visited, outcomes = [start], {start}, set()
    while pending:
        shared, states, last, budget = pending.pop()
        moves = {
            n: ways
            for n, (position, seen, left) in enumerate(states)
            if position < len(codes[n])
            and (ways := step(shared, n + 1, seen, codes[n][position], left == 0)) is not None
        }
        following = [
            (after, (*states[:n], at(n, states[n][0] + 1 + skip, seen), *states[n + 1 :]), n, left)
            for n, ways in moves.items()
            for after, seen, skip in ways
            if (left := budget and budget - (n != last and last in moves)) is None
            or budget
            or n == last
            or last not in moves
        ]
        if not moves and (timers := [left for _, _, left in states if left]):
            ticked = tuple((position, seen, left and left - min(timers)) for position, seen, left in states)
            following = [(shared, ticked, None, budget)]
        elif not moves:
            is_done = all(state[0] == len(code) for state, code in zip(states, codes, strict=True))
            outcomes.add((tuple(seen for _, seen, _ in states) if is_done else "deadlock", *shared[:4]))
        pending += [state for state in following if state not in visited]
        visited.update(following)
    return outcomes


def compare(seed, preemptions, most=1500, modify=lambda search: search):
    """Return the number of schedules that nondet needs, or None if that is over `most`."""
    program = generate(seed)
    with modify(by_nondet(program, preemptions)).limit(nodes=most * 10, quiet=True).run() as run:
        found = list(run)
    expected = by_model(program, preemptions)
    text = "\n--\n".join("\n".join(lines(statements)) for statements in program)
    assert set(found) <= expected, f"seed {seed}, bound {preemptions}: {set(found) - expected} in\n{text}"
    if not run.complete:
        return None
    assert set(found) == expected, (
        f"seed {seed}, bound {preemptions}: lost {expected - set(found)} in\n{text}"
    )
    return len(found)


if __name__ == "__main__":
    for bound in (None, 0, 1, 2):
        counts = [compare(seed, bound) for seed in range(*map(int, sys.argv[1:]))]
        print(
            f"bound {bound}: {len(counts) - counts.count(None)} agree, in {sum(filter(None, counts)):,} schedules"
        )
