"""Put pytest's fixtures and captured output back between branches. pytest has no public way to do so."""

import inspect
import logging
import os
import re
import shlex
import sys
import warnings
import zlib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import evaluate_xfail_marks

from nondet.base.errors import UsageError
from nondet.base.interruptions import is_skip
from nondet.engine.cleanup import close_each
from nondet.search.search import Search
from nondet.testing import directories
from nondet.testing.runners import Page, Runner, no_subtest

_CAPTURES = ("capsys", "capsysbinary", "capfd", "capfdbinary", "capteesys")


class _Patches:
    """A `monkeypatch`, and how far the fixtures had got with it when the test started."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        self._monkeypatch = monkeypatch
        self._attributes, self._items = monkeypatch._setattr[:], monkeypatch._setitem[:]
        self._directory, self._sys_path = os.getcwd(), sys.path[:]

    def undo_branch(self) -> bool:
        """Return False if the branch has called `undo` itself, so that the fixtures' patches are lost."""
        live, later = self._monkeypatch, pytest.MonkeyPatch()
        attributes = _shared_length(self._attributes, live._setattr)
        items = _shared_length(self._items, live._setitem)
        later._setattr, later._setitem = live._setattr[attributes:], live._setitem[items:]
        del live._setattr[attributes:], live._setitem[items:]
        later.undo()
        if live._cwd is not None:
            os.chdir(self._directory)
        if live._savesyspath is not None:
            sys.path[:] = self._sys_path
        return (attributes, items) == (len(self._attributes), len(self._items))


class _LogLevels:
    """A `caplog`, and the levels that the fixtures had set with it when the test started."""

    def __init__(self, caplog: pytest.LogCaptureFixture) -> None:
        self._caplog = caplog
        self._of_loggers = {name: logging.getLogger(name).level for name in caplog._initial_logger_levels}
        self._of_handler, self._disabled = caplog.handler.level, logging.root.manager.disable

    def undo_branch(self) -> None:
        if originals := self._caplog._initial_logger_levels:
            for name, level in (originals | self._of_loggers).items():
                logging.getLogger(name).setLevel(level)
            self._caplog.handler.setLevel(self._of_handler)
            logging.disable(self._disabled)


def _shared_length(before: list[Any], now: list[Any]) -> int:
    return len(before) if before and now and before[0] is now[0] else 0


def _fixture_of(finalizer: object) -> Any:
    """Return the definition of the fixture that a finalizer of pytest's tears down, if any."""
    return getattr(finalizer.func, "__self__", None) if isinstance(finalizer, partial) else None


def _is_tmp_path(finalizer: object) -> bool:
    """A fixture of the user's with that name may be any directory, so only pytest's own counts."""
    function = getattr(_fixture_of(finalizer), "func", None)
    return (getattr(function, "__module__", ""), getattr(function, "__name__", "")) == (
        "_pytest.tmpdir",
        "tmp_path",
    )


class PytestRunner(Runner):
    """The runner of one test item."""

    def __init__(self, item: pytest.Function, path: str | None, pages: str | None) -> None:
        super().__init__()
        self._item, self.path = item, path
        if pages is not None:
            # Names that differ only in their odd characters, or far along, must not share a file.
            name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', item.name)[:80]}-{zlib.crc32(ascii(item.nodeid).encode()):08x}"
            self.page = Page(item.config.invocation_params.dir / pages / f"{name}.html", item.nodeid)
        self._finalizers: list[Callable[[], object]] = item.session._setupstate.stack[item][0]
        """The item's own teardown, and then those of its function-scoped fixtures."""

    def check_test(self, test: Any) -> None:
        backend = self._fixture("anyio_backend")
        name = backend[0] if isinstance(backend, tuple) else backend
        if name not in (None, "asyncio") and inspect.iscoroutinefunction(inspect.unwrap(test)):
            pytest.skip(f"@exhaustive explores the schedules of asyncio, and not of {name}")

    def start_test(self, args: tuple[Any, ...], kwargs: dict[str, Any], fresh: bool) -> None:
        self._finalizers_kept = 1 if fresh else len(self._finalizers)
        self._was_torn_down = False
        self._markers = len(self._item.own_markers)
        caplog = self._fixture("caplog")
        self._log_levels = (
            _LogLevels(caplog) if isinstance(caplog, pytest.LogCaptureFixture) and not fresh else None
        )
        monkeypatch = self._fixture("monkeypatch")
        is_shared = isinstance(monkeypatch, pytest.MonkeyPatch) and not fresh
        self._patches = _Patches(monkeypatch) if is_shared else None
        directory = self._tmp_path()
        self._files = {} if directory is None or fresh else directories.read(directory)
        super().start_test(args, dict(kwargs), fresh)

    def start_branch(self, program: Callable[..., Search[Any]]) -> Search[Any]:
        call = super().start_branch(program)
        if type(subtests := self._fixture("subtests")).__name__ in ("Subtests", "SubTests"):
            subtests.test = no_subtest
        return call

    def outcome_of(self, error: BaseException | None) -> BaseException | None:
        """An `xfail` marker that a branch has added holds for that branch alone."""
        markers = self._item.own_markers
        if not (added := [marker for marker in markers[self._markers :] if marker.name == "xfail"]):
            return error
        kept, markers[:] = [marker for marker in markers if not any(marker is each for each in added)], added
        try:
            expected = evaluate_xfail_marks(self._item)
        finally:
            markers[:] = kept
        if expected is None or (error is not None and is_skip(error)):
            return error
        if error is None:
            return AssertionError(f"[XPASS(strict)] {expected.reason}") if expected.strict else None
        raises: Any = expected.raises or BaseException
        is_expected = raises.matches(error) if hasattr(raises, "matches") else isinstance(error, raises)
        return pytest.xfail.Exception(expected.reason) if is_expected else error

    def say(self, text: str) -> None:
        manager = self._item.config.pluginmanager.get_plugin("capturemanager")
        with nullcontext() if manager is None else manager.global_and_fixture_disabled():
            print(f"\nnondet: {self._item.nodeid}: {text}", file=sys.stderr, flush=True)

    def command(self, path: str) -> str:
        item, file = self._item, str(self._item.path)
        with suppress(ValueError):  # On Windows it may lie on another drive.
            file = os.path.relpath(file, item.config.invocation_params.dir)
        words = ["pytest", f"{file}::{item.nodeid.partition('::')[2]}"]
        return shlex.join([*words, "--nondet-path", path] if path else words)

    def _fixture(self, name: str) -> Any:
        definition = self._item._request._fixture_defs.get(name)
        return None if definition is None or definition.cached_result is None else definition.cached_result[0]

    def _tmp_path(self) -> Path | None:
        found = next(filter(_is_tmp_path, self._finalizers), None)
        return None if found is None else _fixture_of(found).cached_result[0]

    def _instance(self) -> object:
        return self._item.instance

    def _made_by_decorators(self) -> list[Any]:
        fixtures = set(map(id, self._item.funcargs.values()))
        return [value for value in (*self._args, *self._kwargs.values()) if id(value) not in fixtures]

    def _has_set_up(self) -> bool:
        return True

    def _given(self) -> list[Any]:
        return [*getattr(getattr(self._item, "callspec", None), "params", {}).values()]

    def finish_branch(self) -> None:
        """Finish what the branch has set up, and under `fresh` every fixture of the function's but `tmp_path`."""
        later = self._finalizers[self._finalizers_kept :]
        self._finalizers[self._finalizers_kept :] = filter(_is_tmp_path, later)
        due: list[Any] = [finalizer for finalizer in later if not _is_tmp_path(finalizer)]
        self._was_torn_down = bool(due)
        close_each([*due, super().finish_branch])

    def finish_test(self) -> None:
        if self._was_torn_down and self._case is not None:
            self._set_up()  # The last `setUp` may need them.
        super().finish_test()

    def _reset_fixtures(self) -> None:
        if self._patches is not None and not self._patches.undo_branch():
            raise UsageError(
                "with fresh=False, monkeypatch.undo() would take the fixtures' patches from later branches"
            )
        if self._log_levels is not None:
            self._log_levels.undo_branch()
        if (directory := self._tmp_path()) is not None:
            directories.restore(directory, self._files)
        self._drop_output()
        if self._was_torn_down:
            self._set_up()

    def _set_up(self) -> None:
        request, values = self._item._request, self._item.funcargs
        before = dict(values)
        for name, definition in list(request._fixture_defs.items()):
            if definition.cached_result is None:
                del request._fixture_defs[name]
                values.pop(name, None)
        request._fillfixtures()
        for name, value in self._kwargs.items():
            if name in before and before[name] is value:
                self._kwargs[name] = values[name]

    def _drop_output(self) -> None:
        for name in _CAPTURES:
            if (capture := self._fixture(name)) is not None:
                capture.readouterr()
        if (recorder := self._fixture("recwarn")) is not None:
            recorder.clear()
            warnings.simplefilter("default", append=True)  # This has Python forget which it has shown.
        plugins = self._item.config.pluginmanager
        if (manager := plugins.get_plugin("capturemanager")) is not None:
            manager.read_global_capture()
        if (logs := plugins.get_plugin("logging-plugin")) is not None:
            logs.caplog_handler.clear()
            logs.report_handler.clear()
