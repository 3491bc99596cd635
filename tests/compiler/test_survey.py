"""Which programs get barriers, and that a barrier which meets the unexpected hands over to snapshots."""

import bisect
import copy
import heapq
import random
import types
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from nondet import choice, nondet, record
from nondet.compiler.restoring.survey import survey
from puzzles.maze import Grid, maze
from puzzles.queens import queens
from puzzles.twophase import start, twophase


@dataclass
class Board:
    marks: list = field(default_factory=list)

    def place(self, mark):
        self.marks.append(mark)

    @property
    def size(self):
        return len(self.marks)

    @property
    def next(self):
        self.place(0)
        return self.size


def with_methods():
    board = Board()
    board.place((yield choice("ab")))
    return board.size


def with_a_heap():
    heap = [2]
    heapq.heappush(heap, (yield choice((1, 3))))
    return min(x for x in heap)


@pytest.mark.parametrize(
    "search",
    [
        queens(4),
        twophase(start()),
        maze(Grid(("..",)), (0, 0), ((0, 1),)),
        nondet(with_methods)(),
        nondet(with_a_heap)(),
    ],
    ids=repr,
)
def test_closed(search):
    assert survey(search, ()).obstacle is None


def sly_property():
    board = Board()
    yield choice("ab")
    return board.next


def kept_method():
    marks = []
    add = marks.append
    add((yield choice("ab")))
    return marks


def kept_iterator():
    pairs = zip("ab", "cd", strict=True)
    return next(pairs), (yield choice("ab"))


def changing_reads():
    table = defaultdict(int)
    return table[(yield choice("ab"))], len(table)


def library_call():
    items = [1, 2, 3]
    random.Random((yield choice((1, 2)))).shuffle(items)
    return items


def recording():
    return (yield record(list)), (yield choice("ab"))


@pytest.mark.parametrize(
    ("function", "obstacle"),
    [
        (sly_property, "next is passed around"),
        (kept_method, "append is both"),
        (kept_iterator, "iterator from zip"),
        (changing_reads, "defaultdict"),
        (library_call, "Random"),
        (recording, "record"),
    ],
)
def test_open(function, obstacle):
    assert obstacle in survey(nondet(function)(), ()).obstacle
    assert nondet(function, compiled=True)().all() == nondet(function)().all()


def push(items, item):
    items.append(item)


def peek(items, item):
    return item in items


@pytest.mark.parametrize("functions", [(push, peek), (peek, push)])
def test_two_modules_with_a_function_of_the_same_name(functions):
    left, right = types.ModuleType("left"), types.ModuleType("right")
    left.step, right.step = functions

    def stepping():
        word = []
        for _ in range(2):
            letter = yield choice("ab")
            left.step(word, letter)
            right.step(word, letter)
        return "".join(word)

    assert survey(nondet(stepping)(), ()).plan.changing_functions == {"step"}
    assert nondet(stepping, compiled=True)().all() == ["aa", "ab", "ba", "bb"]


def test_a_change_to_an_outer_object_is_not_undone(strategy):
    log, memo = [], {}

    @nondet(compiled=True)
    def logging():
        word = []
        for _ in range(2):
            push(word, (yield choice("ab")))
        push(log, "".join(word))
        memo.setdefault(word[0], []).append(word[1])
        return word

    assert survey(logging(), ()).obstacle is None
    assert sorted(strategy(logging())) == [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]]
    assert sorted(log) == ["aa", "ab", "ba", "bb"]
    assert {first: sorted(seconds) for first, seconds in memo.items()} == {"a": ["a", "b"], "b": ["a", "b"]}


def test_an_escape_in_the_middle_of_a_node(strategy):
    def reversing():
        rows, size = [[0], list(range(300))], 0
        for _ in range(3):
            first = rows.pop(0) if (yield choice((False, True))) else rows[0]
            if size := size + len(rows) % 2:
                rows[-1].reverse()  # This list is too long to copy.
            first.append(size)
            rows.append(first)
        return [(row[0], len(row)) for row in rows]

    assert strategy(nondet(reversing, compiled=True)()).all() == strategy(nondet(reversing)()).all()


def test_library_functions_that_change_an_unusual_argument():
    def with_memo():
        memo, rows = {}, [[1], [2], [3]]
        copy.deepcopy(rows[(yield choice((0, 1, 2)))], memo)
        return len(memo)

    def by_keyword():
        items = []
        bisect.insort(a=items, x=(yield choice((1, 2, 0))))
        return items

    assert nondet(with_memo, compiled=True)().all() == [2, 2, 2]
    assert nondet(by_keyword, compiled=True)().all() == [[1], [2], [0]]


def test_an_outer_object_that_waits_for_a_choice_is_not_state():
    log, counts = [], {"n": 0}

    @nondet(compiled=True)
    def collecting():
        log.append((yield choice("abc")))
        counts["n"] += 1

    collecting().all()
    assert (log, counts) == (["a", "b", "c"], {"n": 3})
