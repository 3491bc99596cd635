"""The pytest plug-in. pytest loads it in every run, so the rest of nondet loads only for an `@exhaustive` test."""

import argparse
import dataclasses
import inspect
from collections.abc import Generator
from types import FunctionType
from typing import Any

import pytest

_NO_ASYNC_MARK_NEEDED = "ignore:The test .* is marked with '@pytest.mark.asyncio':pytest.PytestWarning"
_SUMMARY = pytest.StashKey[dict[str, Any]]()


def _path(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.strip("() ").rstrip(",").split(",")] if text.strip("() ") else []
    if not all(part.isascii() and part.isdigit() for part in parts):
        raise argparse.ArgumentTypeError(
            f"a path is option indices with commas between them, as in 2,0, not {text!r}"
        )
    return tuple(map(int, parts))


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
        metavar="2,0",
        help="run only this branch of the selected @exhaustive test",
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

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, Any, None]:
        if (link := _link(item)) is None:
            yield
            return
        from nondet.testing.fixtures import PytestRunner

        link.runner = runner = PytestRunner(item, item.config.getoption("nondet_path"))
        yield
        link.runner = None
        item.stash[_SUMMARY] = dataclasses.asdict(runner.summary)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        made = yield
        if call.when == "call" and _SUMMARY in item.stash:
            made.get_result().nondet_summary = item.stash[_SUMMARY]  # xdist sends plain attributes along.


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
        remarks = [
            *summary["caveats"],
            *(f"changed the shared fixture {each!r}" for each in summary["changed_fixtures"]),
        ]
        if remarks or config.option.verbose > 0:
            terminalreporter.line(
                "; ".join([f"{name}: {_counted(summary['branches'], 'branch', 'branches')}", *remarks])
            )


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
