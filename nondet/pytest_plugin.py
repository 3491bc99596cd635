"""The pytest plug-in. pytest loads it in every run, so the rest of nondet loads only for an `@exhaustive` test.

Until then it uses nothing that an old pytest lacks, since it must not break a suite that has no such test.
"""

from __future__ import annotations

import argparse
import dataclasses
import inspect
import random
from collections.abc import Generator
from types import FunctionType
from typing import Any

import pytest

_NO_ASYNC_MARK_NEEDED = "ignore:The test .* is marked with '@pytest.mark.asyncio':pytest.PytestWarning"
_OLDEST_PYTEST = 7


def _path(text: str) -> str:
    from nondet.base.errors import UsageError
    from nondet.testing.paths import Path

    try:
        Path.of(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _link(item: pytest.Item) -> Any:
    """Return what `@exhaustive` has left on a test for the plug-in, or None."""
    return (
        getattr(item.function, "__dict__", {}).get("_nondet_link")
        if isinstance(item, pytest.Function)
        else None
    )


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("nondet").addoption(
        "--nondet-path",
        type=_path,
        metavar="PATH",
        help="run only this branch of the selected @exhaustive test",
    )
    parser.getgroup("nondet").addoption(
        "--nondet-pages",
        metavar="FOLDER",
        help="write a page there with the story of each @exhaustive test that fails",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, obj: Any) -> None:
    """anyio runs async fixtures only for a test that uses its backend, and sees no async test here."""
    if type(obj) is not FunctionType or "_nondet_link" not in vars(obj):
        return
    config = collector.config
    if config.pluginmanager.has_plugin("anyio") and inspect.iscoroutinefunction(inspect.unwrap(obj)):
        marks = [*collector.iter_markers(), *getattr(obj, "pytestmark", ())]
        if any(mark.name == "anyio" for mark in marks) or _anyio_mode(config) == "auto":
            pytest.mark.usefixtures("anyio_backend")(obj)


def _anyio_mode(config: pytest.Config) -> object:
    try:
        return config.getini("anyio_mode")
    except ValueError:  # Older releases have no such setting.
        return None


def pytest_collection_finish(session: pytest.Session) -> None:
    items = [item for item in session.items if _link(item) is not None]
    for item in items:
        if item.get_closest_marker("asyncio") is not None:  # pytest-asyncio sees a plain function.
            item.add_marker(pytest.mark.filterwarnings(_NO_ASYNC_MARK_NEEDED))
    if items and not session.config.pluginmanager.has_plugin("nondet-runner"):
        session.config.pluginmanager.register(_TestHooks(), "nondet-runner")
    if not items and session.items and session.config.getoption("nondet_path") is not None:
        raise pytest.UsageError("--nondet-path needs an @exhaustive test, and none is selected")


class _TestHooks:
    """The hooks that run for each test. They are registered only if some test needs them."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        """The fixtures of the first branch get the same random numbers as those of the others."""
        if _link(item) is None:
            yield
            return
        from nondet.testing.runners import SEED

        state = random.getstate()
        random.seed(SEED)
        yield
        random.setstate(state)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if _link(item) is not None and int(pytest.__version__.partition(".")[0]) < _OLDEST_PYTEST:
            pytest.fail(f"@exhaustive needs pytest {_OLDEST_PYTEST} or later", pytrace=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, Any, None]:
        if (link := _link(item)) is None:
            yield
            return
        from nondet.testing.fixtures import PytestRunner

        link.runner = runner = PytestRunner(
            item, *map(item.config.getoption, ("nondet_path", "nondet_pages"))
        )
        yield
        link.runner = None
        vars(item)["nondet_summary"] = dataclasses.asdict(runner.summary)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        made = yield
        if call.when == "call" and (summary := vars(item).get("nondet_summary")):
            made.get_result().nondet_summary = summary  # xdist sends plain attributes along.


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    summaries = {
        report.nodeid: report.nondet_summary
        for reports in terminalreporter.stats.values()
        for report in reports
        if hasattr(report, "nondet_summary")
    }
    if not summaries:
        return
    terminalreporter.section("nondet")
    total = sum(summary["branches"] for summary in summaries.values())
    terminalreporter.line(
        f"{_counted(total, 'branch', 'branches')} in {_counted(len(summaries), 'test', 'tests')}"
    )
    for name, summary in sorted(summaries.items()):
        remarks = summary["caveats"]
        if remarks or config.option.verbose > 0:
            terminalreporter.line(
                "; ".join([f"{name}: {_counted(summary['branches'], 'branch', 'branches')}", *remarks])
            )


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
