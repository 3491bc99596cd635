"""Drive the generated code, and hand over to replay whatever it cannot do."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any, NoReturn

from nondet.base.classes import ATOMS
from nondet.base.errors import ReplayError, locate, warn_of_replay
from nondet.base.formatting import name_of
from nondet.base.locations import NOWHERE, Location, caller, defined_at, raised_at
from nondet.compiler.crosscheck import ReplayCheck
from nondet.compiler.interpreter import Interpreter, swallowed
from nondet.compiler.restoring.hazards import check_iterator, check_read_at_once
from nondet.compiler.restoring.snapshot import Refusal, are_atoms
from nondet.compiler.restoring.solutions import CannotCopy, Copier
from nondet.compiler.restoring.state import Saved, State
from nondet.compiler.restoring.survey import survey
from nondet.compiler.sites import CHECK, OUTERMOST, Paused, Request, users_line
from nondet.compiler.stack import LazyLeaf, Stack, running_index, running_option
from nondet.compiler.translation.syntax import Unresumable
from nondet.engine.arguments import Arguments
from nondet.engine.cleanup import is_failure
from nondet.engine.context import Context
from nondet.engine.instructions import Call, Instruction, returned_instruction
from nondet.engine.interface import Engine
from nondet.engine.ledger import Ledger
from nondet.engine.plugins import Origin
from nondet.engine.points import ChoicePoint, Leaf, annotate
from nondet.engine.replay import Replay
from nondet.engine.replay.follow import follow
from nondet.engine.semantics import NO_OPTIONS
from nondet.engine.streams import END, Stream
from nondet.engine.visits import Scope


class Compiled(Engine):
    """An engine that resumes each branch at its choice. A choice point's `saved` is a `Saved`."""

    def __init__(self, call: Call, context: Context) -> None:
        self._call, self._context = call, context
        self._observers, self._steering = context.plugins.observers, context.plugins.of_choices
        world = survey(call, context.plugins.find(Arguments) or ())
        self._state = state = State(world, context)
        self._stack = stack = Stack(context, state)
        state.running_roots, state.on_escape = stack.running_roots, stack.demand_attention
        self._interpreter = Interpreter(call, context, world, state, stack)
        self._copier = Copier(world, state.snapshots)
        self._crosscheck = context.attach(ReplayCheck(call, context, state))
        self._lazy_leaf = LazyLeaf(stack)
        self._unwatched: ChoicePoint | None = None
        """A new choice with one option. No branch comes back to it, so it needs no snapshot of its own."""
        self._root_started = 0.0
        self._replay: Replay | None = None
        self._head_start: Ledger | None = None

    def explore(self, start: ChoicePoint, max_depth: int) -> Iterator[Leaf | ChoicePoint]:  # noqa: C901 (inner loop)
        context, stack, state, leaf = self._context, self._stack, self._state, self._lazy_leaf
        context.engine = self
        point = start
        # A leaf has to outlive the next step if a strategy with a queue may keep it.
        may_be_lazy = max_depth > start.depth + 1 and not self._observers and not state.has_owned_objects
        while self._replay is None:
            while point.next >= point.stop:
                if point is start:
                    if point.stream is None and not point.untried():
                        point.saved = None  # Its children may wait in a queue, and would keep this alive.
                    return
                point = point.parent
            try:
                if not self._resume_at(point, point is start, max_depth):
                    if context.budget.spent:
                        yield from map(self._exported, point.remaining(start))
                        return
                    continue
                found: Leaf | ChoicePoint | None = None
                try:
                    for event in stack.events:
                        cls = type(event)
                        if cls is Request or not (may_be_lazy and state.has_barriers):
                            found = (
                                self._attend(event, max_depth)
                                if cls is Request
                                else self._lasting_leaf(event)
                            )
                            break
                        leaf.ledger = context.ledger
                        leaf.value = (
                            event if cls is tuple and are_atoms(map(type, event)) else self._detached(event)
                        )
                        yield leaf
                        if stack.events is None:
                            break
                    else:
                        self._end_branch()
                except GeneratorExit:
                    stack.settle()  # A display of progress may still look at the choice points.
                    raise
                except BaseException as error:
                    self._unwound(error)
                point = stack.settle()
                if type(found) is Leaf and state.may_be_exposed:
                    exposed = state.exposed()
                    yield found
                    if exposed.changes():
                        raise Unresumable("the code that takes its solutions changes an object that it uses")
                elif found is not None:
                    yield found
            except Unresumable as refusal:
                self._give_up(refusal, point := stack.settle())
        yield from self._hand_over(point, start, max_depth)

    # Starting nodes

    def _resume_at(self, point: ChoicePoint, may_wait: bool, max_depth: int) -> bool:
        """Restore a point, and lend its next options. Return False if it has none, or the budget allows none.

        It `may_wait` in a queue between its options.
        """
        context, state, stack = self._context, self._state, self._stack
        stack.point = point
        if point.depth < 0:
            self._start(point)
            return True
        saved: Saved = point.saved
        if is_watched := point is not self._unwatched:
            state.go_to(saved.version)
            if saved.version.end > state.trail_to_weigh:
                state.weigh_trail(saved, point.depth)
            if context.nodes >= self._crosscheck.due and (point.next or may_wait):
                self._crosscheck.sample(point, saved.paused)
        index = point.next if point.order is None else point.order[point.next]
        if point.stream is None:
            value = point.options[index]
        elif (value := self._pull(point, point.stream, index, may_wait)) is END:
            return False
        if is_watched and not state.has_barriers:
            state.watch(saved, [value])
        if context.nodes >= context.next_check and not self._admit(point, index, value):
            return False
        if point.depth >= context.depth:
            context.depth = point.depth + 1
        stack.lend(point, index, value, self._deepest_alone(point, max_depth))
        return True

    def _deepest_alone(self, point: ChoicePoint, max_depth: int) -> int | None:
        """Return how many choices a branch may have without the engine, or None if it has to see each node."""
        context = self._context
        if not self._state.has_barriers or point.order is not None or self._observers:
            return None
        return point.depth if self._steering else min(context.depth, max_depth)

    def _start(self, root: ChoicePoint) -> None:
        self._state.go_to(self._state.trail.start)
        self._state.set_logging(False)
        self._context.ledger = root.ledger
        self._stack.lend_root(root, (self._interpreter.begin, None, OUTERMOST))
        self._root_started = perf_counter() - self._interpreter.linker.seconds

    def _admit(self, point: ChoicePoint, index: int, value: object) -> bool:
        context = self._context
        if context.nodes >= context.next_audit and not self._state.restores_arguments:
            context.audit()
        return context.admit(point, index, value)

    def _pull(self, point: ChoicePoint, stream: Stream, index: int, may_wait: bool) -> Any:
        """Return a stream's option, or END. What the reading changes becomes part of the point's state."""
        state, saved = self._state, point.saved
        if index != stream.index:
            if may_wait and type(stream.value) not in ATOMS and not state.has_barriers:
                saved.earlier_options = [*(saved.earlier_options or ()), stream.value]
            state.watch(saved, list(saved.earlier_options or ()))
            try:
                stream.seek(index)
            except Exception as error:
                annotate(error, point)
                raise
            state.check_escapes()
            saved.version = state.present()
            if may_wait:
                saved.version.keep()
        if stream.value is END:
            point.stop = point.next
            stream.close()
        else:
            check_iterator(stream.iterator, state.may_restore)
        return stream.value

    # The ways in which generated code stops

    def _attend(self, request: Paused, max_depth: int) -> ChoicePoint | None:
        """Settle, and open any new choice. Return that if it lies at `max_depth`, or else go on from it."""
        context, stack = self._context, self._stack
        point = stack.settle()
        if request is CHECK:
            point.next -= 1
            return None
        if context.halted is not None:
            raise swallowed(context)
        label, self._interpreter.label = self._interpreter.label, None
        if (child := stack.open(request, point)) is None:
            self._state.check_escapes()
            context.failures += 1
            context.report_failure(NO_OPTIONS.reason, users_line(request.activations()))
            self._end_branch()
            return None
        is_cut = child.depth >= max_depth
        self._prepare(child, request, label, is_cut)
        if self._observers:
            context.report_choice(child, Origin(self._location(child), label))
        if is_cut:
            return self._exported(child)
        stack.point = child
        return None

    def _end_branch(self) -> None:
        context = self._context
        if context.halted is not None:
            context.failures -= 1  # The node has not ended in the failure that was counted.
            raise swallowed(context)
        if self._state.restores_arguments:
            context.audit()  # A restore would hide that the branch has left an argument changed.

    def _prepare(self, point: ChoicePoint, paused: Paused, label: object, is_cut: bool) -> None:
        """Make a new choice point resumable."""
        state, stream = self._state, point.stream
        if self._steering and not is_cut:
            for plugin in self._steering:
                plugin.on_choice(point, label)
            if stream is not None and point.stream is None:
                check_read_at_once(stream, point.options)
        if point.stream is not None:
            point.stream.park()
        if point.depth == 0:
            state.set_logging(True)
            self._crosscheck.expect(perf_counter() - self._interpreter.linker.seconds - self._root_started)
        is_single = point.stream is None and point.stop - point.next == 1
        if is_single and not is_cut and not state.has_barriers and state.is_watching:
            self._unwatched = point
            point.saved = Saved(paused, state.trail.version_at(len(state.trail.undos)))
        else:
            point.saved = Saved(paused, state.present())

    def _exported(self, point: ChoicePoint) -> ChoicePoint:
        """Get a point ready to wait while other branches run."""
        if point is self._unwatched:
            point.saved.version, self._unwatched = self._state.present(), None
        if point.saved is not None:
            point.saved.version.keep()
        return point

    def _lasting_leaf(self, value: Any) -> Leaf:
        context = self._context
        if context.halted is not None:
            raise swallowed(context)
        self._end_branch()
        if self._observers and not isinstance(value, Instruction):
            context.report_solution(value)
        value, point = self._detached(value), self._stack.settle()
        return Leaf(value, point, running_index(point), context.ledger)

    def _detached(self, value: Any) -> Any:
        """Return a solution that shares nothing with later branches: a copy, or else a replay's."""
        context = self._context
        if isinstance(value, Instruction):
            locate(error := returned_instruction(value), defined_at(self._call.function))
            raise error
        if not context.wants_values or type(value) in ATOMS:
            return value
        try:
            return self._copier.copy(value)
        except CannotCopy:
            pass
        if not isinstance(found := self._replay_running_branch(), Leaf):
            raise ReplayError(
                "a solution's path failed when it was replayed. Does the program depend on the order of a set?",
                defined_at(self._call.function),
            )
        return found.value

    def _replay_running_branch(self) -> Leaf | ChoicePoint | None:
        context, point = self._context, self._stack.settle()
        path = point.path(running_index(point), context.ledger)
        context.replayed += len(path)
        try:
            with self._state.set_aside([] if point.is_root else point.saved.paused.roots()):
                return follow(self._call, path, context.aside())
        except Refusal:
            return follow(self._call, path, context.aside())

    def _unwound(self, error: BaseException) -> None:
        """Account for a node that a failure has ended, and raise anything else."""
        context, point = self._context, self._stack.settle(error.__traceback__)
        failure, context.halted = context.halted or error, None
        if isinstance(failure, Unresumable):
            # Replay does this node again, and must not repeat the visits and records made so far.
            point.next -= 1
            context.nodes -= not point.is_root
            self._head_start = context.ledger
            raise failure
        if not is_failure(error):
            raise self._explained(error, point)
        context.failures += 1
        if self._observers:
            context.report_failure(failure.args[0], raised_at(failure.__traceback__))
        failure.__traceback__ = None
        self._end_branch()

    def _explained(self, error: BaseException, point: ChoicePoint) -> BaseException:
        """Return the error that replay would have raised, with its line and its branch."""
        if isinstance(error, AssertionError) and _lacks_pytests_detail(error):
            try:
                self._replay_running_branch()
            except AssertionError as detailed:
                detailed.__suppress_context__ = detailed.__context__ is error
                return detailed
        locate(error, raised_at(error.__traceback__), self._location(point))
        if point.next:
            annotate(error, point, running_index(point), running_option(point))
        return error

    def _location(self, point: ChoicePoint) -> Location:
        location = NOWHERE if point.saved is None else users_line(point.saved.paused.activations())
        return defined_at(self._call.function) if location is NOWHERE else location

    # Replay

    def choose(self, options: Any, label: object = None) -> NoReturn:
        self.fall_back("choose() is called", "Write yield choice(...)")

    def scope(self) -> Scope:
        frame = self._interpreter.frame
        return self._interpreter.scope(frame[1], frame[0])

    def fall_back(self, reason: str, fix: str = "") -> NoReturn:
        context, refusal = self._context, Unresumable(reason, caller(), fix)
        if context.shield is not None:
            context.shield.end(refusal)
        context.halted = refusal
        raise refusal

    def _give_up(self, refusal: Unresumable, point: ChoicePoint) -> None:
        function = self._call.function
        location = refusal.location or self._location(point)
        message = (
            f"{name_of(function)} is replayed instead of resumed, because {refusal.args[0]} (at {location})"
        )
        message += f". {refusal.fix}" if refusal.fix else ""
        if not any(plugin.on_fallback(message, location) for plugin in self._context.plugins.all):
            warn_of_replay(function, message, location)
        self._state.release_arguments()
        self._replay = Replay(self._call, self._context, self._head_start)

    def _hand_over(
        self, point: ChoicePoint, start: ChoicePoint, max_depth: int
    ) -> Iterator[Leaf | ChoicePoint]:
        assert self._replay is not None
        for rest in point.remaining(start):
            if rest.saved is not None and rest.stream is not None:
                rest.stream.abandon()
            rest.saved = None
            yield from [rest] if self._context.budget.spent else self._replay.explore(rest, max_depth)


def _lacks_pytests_detail(error: BaseException) -> bool:
    """Tell an assertion that pytest has rewritten in its module, but that was compiled again from the source."""
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    if traceback is None:
        return False
    frame = traceback.tb_frame
    return "@pytest_ar" in frame.f_globals and "@pytest_ar" not in frame.f_code.co_names
