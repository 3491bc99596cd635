"""Lead an engine down the path of a piece."""

import hashlib

from nondet.base.errors import OutOfTime, not_repeated
from nondet.base.outline import outline
from nondet.engine.context import Context
from nondet.engine.instructions import hosted_by
from nondet.engine.plugins import AtChoices, Skipping
from nondet.engine.points import ENDLESS, ChoicePoint
from nondet.engine.records import Outcome
from nondet.engine.replay import Replay
from nondet.engine.streams import END, Stream
from nondet.search.parallel.digests import ALL, WORDS, Digests, digest, of_words
from nondet.search.parallel.job import Job
from nondet.search.parallel.pieces import Piece
from nondet.strategies.descent import Descent


class Guide(Descent):
    """Narrows the choices of the first descent to the ranks that a piece covers."""

    skipping = Skipping.BY_PATH
    refuses_visit = "visit needs one table for the whole search, so it cannot be used with parallel()"

    def __init__(self, piece: Piece, outcomes: list[Outcome], context: Context) -> None:
        """The context gets the outcomes of the records on the way down."""
        super().__init__(piece.ranks)
        self._levels = piece.levels
        context.journal.script = outcomes[len(outcomes) - piece.levels[-1].records :] if piece.levels else []

    def meet(self, point: ChoicePoint) -> None:
        level = self._levels[point.depth]
        if point.stop != level.size:
            raise not_repeated(_count(level.size), _count(point.stop))
        point.stop = level.stop


def _count(size: int) -> str:
    return f"{size} options" if size < ENDLESS else "an iterator"


class _Arrived(Exception):
    """Stops a replay at the last level of its piece."""


def digests_along(job: Job, piece: Piece, outcomes: list[Outcome]) -> list[Digests]:
    """Replay a piece's path, and digest the options of each level before the program can change them."""
    if not piece.levels:
        return []
    context, found = job.context(), []
    engine = Replay(job.call(), context)

    def digest_choice(point: ChoicePoint) -> None:
        is_last = point.depth == len(piece.levels) - 1
        found.append(_option_digests(point, is_last) | {WORDS: of_words(engine.live_generators())})
        if is_last:
            raise _Arrived

    context.attach(Guide(piece, outcomes, context))
    context.attach(AtChoices(digest_choice))
    try:
        context.budget.start_clock(context.request_check)
        with hosted_by(context):
            next(engine.explore(context.new_pass(), ENDLESS), None)
    except _Arrived:
        return found
    finally:
        context.budget.stop_clock()
    if context.budget.spent:
        raise OutOfTime
    raise not_repeated(f"a choice on the path {piece.path}", "an early end")


def _option_digests(point: ChoicePoint, is_last: bool) -> Digests:
    if point.stream is not None:
        counts = {point.next, point.stop} - {ENDLESS} if is_last else {point.next + 1}
        return _stream_digests(point.stream, counts)
    options = point.options
    return {ALL: digest(repr(options) if type(options) is range else ",".join(map(outline, options)))}


def _stream_digests(stream: Stream, counts: set[int]) -> Digests:
    """Digest the first n options, for each n in `counts` that the stream reaches."""
    running, digests = hashlib.blake2b(digest_size=16), {}
    for index in range(max(counts)):
        try:
            if (value := stream.seek(index)) is END:
                break
        except Exception:  # The search itself will meet this error, in its turn.
            break
        running.update(f"{outline(value)},".encode(errors="replace"))
        if index + 1 in counts:
            digests[index + 1] = running.digest()
    return digests
