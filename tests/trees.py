"""Search trees as data, a program that walks one, and an oracle that needs no engine."""

from hypothesis import strategies as st

from nondet import choice, cost, fail, note, pick, require

FORMS = ["tuple", "list", "range", "set", "dict", "iterator", "generator", "pick", "from"]

trees = st.recursive(
    st.one_of(
        st.tuples(st.just("return"), st.none() | st.integers(0, 9)),
        st.sampled_from([("fail",), ("require",)]),
    ),
    lambda below: st.one_of(
        st.tuples(st.just("choice"), st.sampled_from(FORMS), st.lists(below, max_size=4).map(tuple)),
        st.tuples(
            st.just("choice"), st.sampled_from(FORMS), st.lists(below, min_size=2, max_size=3).map(tuple)
        ),
        st.tuples(st.just("cost"), st.integers(0, 5), below),
        st.tuples(st.sampled_from(["call", "delegate", "note"]), below),
    ),
    max_leaves=25,
)


def walk(tree):
    """Return the options taken and the leaf's value."""
    taken = []
    while tree[0] != "return":
        kind = tree[0]
        if kind == "fail":
            yield fail
        require(kind != "require")
        if kind == "choice":
            index = yield from take(tree[1], len(tree[2]))
            taken.append(index)
            tree = tree[2][index]
            continue
        if kind == "cost":
            yield cost(tree[1], min((paid for _, paid, _ in solutions(tree[2])), default=0) // 2)
        elif kind == "note":
            yield note("here")
        else:
            rest, value = (yield walk(tree[1])) if kind == "call" else (yield from walk(tree[1]))
            return [*taken, *rest], value
        tree = tree[-1]
    return taken, tree[1]


def take(form, n):
    if form == "pick":
        return (yield pick(list(range(n))))
    if form == "from":
        return (yield from choice(range(n)))
    if form == "generator":
        return (yield choice(i for i in range(n)))
    if form == "iterator":
        return (yield choice(iter(range(n))))
    make = {"tuple": tuple, "list": list, "set": set}.get(form)
    return (yield choice(make(range(n)) if make else dict.fromkeys(range(n)) if form == "dict" else range(n)))


def solutions(tree, path=(), paid=0):
    """List (result, cost, path) in path order."""
    if tree[0] == "return":
        return [((list(path), tree[1]), paid, path)]
    if tree[0] == "choice":
        return [found for i, child in enumerate(tree[2]) for found in solutions(child, (*path, i), paid)]
    if tree[0] in ("fail", "require"):
        return []
    return solutions(tree[-1], path, paid + (tree[1] if tree[0] == "cost" else 0))


def nodes(tree, path=()):
    """List the path of every node."""
    if tree[0] == "choice":
        return [p for i, child in enumerate(tree[2]) for p in [(*path, i), *nodes(child, (*path, i))]]
    return [] if tree[0] in ("return", "fail", "require") else nodes(tree[-1], path)
