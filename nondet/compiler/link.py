"""Show the code that the compiler writes."""

from nondet.compiler.running.link import Linked
from nondet.compiler.unproved import Unproved
from nondet.compiler.writing.module import Use
from nondet.engine.instructions import Call, call_of
from nondet.tabling.calls import Tabled


def listing(search: Call) -> str:
    """Return the code that a depth-first search would run, or the reason why it would be replayed."""
    function, use = search.function, Use.STACK
    if type(function) is Tabled:
        function, use = function.__wrapped__, Use.TABLE
    try:
        return Linked(call_of(function, search.args, search.kwargs), use, float("inf")).module.source
    except Unproved as doubt:
        return f"# This is replayed, because {doubt.reason}" + (
            f" (at {doubt.location})" if doubt.location else ""
        )
