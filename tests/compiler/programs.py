"""Programs on which a compiler could easily go wrong."""

import functools
import heapq
import io
import random
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby
from random import Random

from nondet import choice, choose, pick, record, require, visit

STEPS = []


@dataclass
class Node:
    items: list


class Stack(list):
    def clear(self):
        raise NotImplementedError


def growing_loop():
    todo = [1]
    for item in todo:
        if item < 3 and (yield choice((True, False))):
            todo.append(item + 1)
    return todo


def values_that_change_ahead():
    prices, seen = OrderedDict(a=1, b=2), []
    for price in prices.values():
        prices["b"] += yield choice((0, 10))
        seen.append(price)
    return seen


def objects_in_solutions():
    node = Node([])
    node.items.append((yield choice("ab")))
    node.items.append((yield pick({1, 2})))
    return node, node.items


def container_subclass():
    stack, queue = Stack(), deque()
    stack.name = ""
    for _ in range(2):
        stack.append((yield choice("ab")))
        stack.name += stack[-1]
        queue.appendleft(stack[-1])
    return list(stack), stack.name, list(queue)


def factory_state():
    def counter():
        total = 0

        def add():
            nonlocal total
            for _ in range(2):
                total += yield choice((1, 2))
            return total

        return add()

    return (yield from counter())


def row_shared_by_options():
    row, x = yield choice((row, x) for row in ([],) for x in range(3))
    row.append(x)
    return row


def lazy_wrapper():
    items = [1, 2]
    _, item = yield choice(enumerate(items))
    items.append(item * 10)
    yield choice((0, 1))
    return items


@dataclass(frozen=True)
class Frozen:
    @cached_property
    def cells(self):
        return [0, 0]


def cached_state():
    frozen = Frozen()
    frozen.cells[(yield choice((0, 1)))] = 1
    return list(frozen.cells)


class Keeper:
    def __add__(self, other):
        self.kept = other
        return self


def operator_that_keeps():
    items = [0]
    keeper = Keeper() + items
    items[0] = yield choice((1, 2))
    return list(keeper.kept)


def order_of_evaluation():
    log = []
    table = {log.append(1): (yield choice("ab")), **{2: log.append(2)}, (yield choice("cd")): list(log)}
    table[(yield choice((2, 3)))], *table["rest"] = len(log), (yield choice("e"))
    del table[(yield choice((None, 2)))]
    return table


def within_try():
    try:
        return (yield choice("ab"))
    finally:
        pass


def within_with():
    with io.StringIO() as file:
        return file.write((yield choice(["a", "bc"])))


def live_iterator():
    numbers = count()
    return (yield choice("ab")), next(numbers), (yield choice("cd")), next(numbers)


def loop_over_iterator():
    taken = ""
    for letter in iter("ab"):
        taken += letter * (yield choice((1, 2)))
    return taken


def foreign_object_late():
    a = yield choice(x for x in range(4))
    yield visit(a)
    noted = yield record(list, "x")
    dice = Random(a) if a == 2 else None
    return a, noted, (yield choice("ab")), dice and dice.random()


def choose_late():
    a = yield choice(range(4))
    yield visit(a)
    try:
        b = choose("xy") if a == 2 else None
    except Exception:
        b = "caught"
    return a, b


def helper_that_cannot():
    a = yield choice(range(3))
    return a, (yield from within_try()) if a == 1 else None


def spoilt_groups():
    _, group = yield choice(groupby("aab"))
    return list(group), (yield choice("xy"))


def global_state():
    global TOTAL
    TOTAL = 0
    TOTAL = TOTAL + (yield choice((1, 2)))
    TOTAL = TOTAL + (yield choice((1, 2)))
    return TOTAL


def own_class():
    class Tally:
        total = 0

    Tally.total += yield choice((1, 2))
    return Tally.total


@dataclass(frozen=True)
class Stock:
    name: str
    quantity: int = field(compare=False)


@dataclass(frozen=True)
class Lazy:
    def count(self):
        object.__setattr__(self, "calls", getattr(self, "calls", 0) + 1)
        return self.calls


class Closed:
    pass


class Opened:
    pass


def returns_an_inner_generator():
    placed = []

    def go():
        for _ in range(3):
            x = yield choice(range(3))
            require(x not in placed)
            placed.append(x)
        return tuple(placed)

    return go()


def member_replaced_by_an_equal_one():
    stock = {Stock("a", 5)}
    n = yield choice((1, 2, 3))
    item = stock.pop()
    stock.add(Stock("a", item.quantity - n))
    return item.quantity - n


def counted(function):
    @functools.wraps(function)
    def wrapper(*args):
        wrapper.calls += 1
        return function(*args)

    wrapper.calls = 0
    return wrapper


def attribute_of_a_function():
    size = counted(abs)
    size((yield choice((1, 2, 3))))
    return size.calls


def class_of_an_object():
    door = Closed()
    if (yield choice((True, False))):
        door.__class__ = Opened
    return type(door).__name__


def attribute_of_a_class():
    tally = type("Tally", (), {"total": 0})
    tally.total += yield choice((1, 2))
    return tally.total


def frozen_in_name_only():
    lazy = Lazy()
    yield choice("ab")
    return lazy.count()


def walk(game, at, steps):
    if steps == 0:
        return 0
    at += yield choice((1, -1))
    old, game.board[at] = game.board[at], 1
    revisits = yield from walk(game, at, steps - 1)
    game.board[at] = old
    return revisits + old


class Bag:
    def __init__(self):
        self.items = []

    @functools.cache  # noqa: B019
    def total(self):
        return sum(self.items)


@functools.lru_cache(maxsize=8)
def weight(bags):
    return sum(bags[0].items)


def cache_on_a_method():
    bag = Bag()
    bag.items.append((yield choice((1, 2, 3))))
    return bag.total()


def cache_of_a_function():
    bag = Bag()
    bag.items.append((yield choice((1, 2, 3))))
    return weight((bag,))


def numbering():
    numbers = defaultdict(count().__next__)
    return numbers[(yield choice("ab"))], numbers["c"]


def reset():
    global total
    total = 0


def global_added_to():
    global total
    reset()
    total += yield choice((1, 2))
    return total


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


def changes_of_several_kinds():
    rows = [[0, 1]]
    for _ in range(3):
        n = yield choice((1, 2))
        rows[0][:1] = [n, n]
        rows[0].append(n)
        rows[0].reverse()
    return rows


def values_of_an_ordered_dict():
    total = 0
    for price in OrderedDict({1: 10, 2: 20}).values():
        total += price * (yield choice((0, 1)))
    return total


def all_over_a_set():
    used = set()
    for _ in range(3):
        n = yield choice((16, 8, 0, 1))
        require(all(abs(n - other) > 1 for other in used))
        used.add(n)
    return sorted(-n for n in used if n)


def global_list():
    STEPS.clear()
    for _ in range(3):
        STEPS.append((yield choice(range(3))))
    return list(STEPS)


def order_of_a_set():
    seen = {0}
    for _ in range(3):
        seen.add((yield choice([8, 16, 24])))
    return list(seen)


def printing():
    print((yield choice("ab")), end="")


def catching_everything():
    try:
        int("x")
    except BaseException:
        pass
    return (yield choice("ab"))


def keys_that_move():
    rack, word = Counter("abcde"), ""
    rack -= Counter("a")
    for _ in range(2):
        word += (letter := (yield choice(key for key in rack if rack[key] > 0)))
        rack -= Counter(letter)
    return word


HOLES = dict.fromkeys("abcde")
del HOLES["a"]


def a_copy_with_holes():
    table = HOLES.copy()
    _, key = yield choice(zip(count(), table, strict=False))
    table[key * 2] = None
    return key


class Tagged(namedtuple("Tagged", "n")):
    def __eq__(self, other):
        return (self.n, self.tag) == (other.n, other.tag)


def attribute_of_a_tuple():
    tagged = Tagged(0)
    tagged.tag = 0
    tagged.tag = yield choice((1, 2, 3))
    return tagged


@functools.cache
def double(n):
    return 2 * n


def is_double(function):
    return function is double


def identity_of_a_cache():
    return (yield choice("ab")), is_double(double)


def wording_of_an_error():
    items = [] if (yield choice((True, False))) else [1]
    alias = items
    try:
        alias.pop()
    except IndexError as error:
        return str(error)


class Holder:
    __match_args__ = ("held",)

    def __init__(self, held):
        self.held = held


def set_in_a_pattern():
    members = {1}
    holder = Holder(members)
    members.add((yield choice((9, 8, 17))))
    match holder:
        case Holder(held):
            return list(held)


def set_in_a_pair():
    members, table = {1}, {}
    table |= [("key", members)]
    members.add((yield choice((9, 8, 17))))
    return list(table["key"])


def frozenset_that_becomes_a_set():
    members = frozenset()
    members |= {1: 0}.keys()
    members |= {(yield choice((2, 3)))}
    return sorted(members)


def formatting_a_defaultdict():
    table = defaultdict(int)
    return ((yield choice(("%(a)s", "%(b)s"))) % table), len(table)


def counting_in_floats():
    for time in count(0, 1.0):
        if (yield choice((True, False))) or time > 1:
            return repr(time)


def solutions_with_sets():
    members = set()
    for _ in range(4):
        members.add((yield choice(range(4))))
    return members


def large_heap():
    holder = Holder([])
    for _ in range(2):
        step = yield choice((1, 2))
        for n in range(2000):
            heapq.heappush(holder.held, n * step)
    return len(holder.held)
