"""Tell what a branch raises from what merely strikes while it runs. pytest's classes go by name, unimported."""

from traceback import walk_tb

from nondet.base.errors import OutOfTime


def is_skip(error: BaseException) -> bool:
    """Tell whether this skips a test, or says that it is expected to fail."""
    return any(cls.__name__ in ("SkipTest", "Skipped", "XFailed") for cls in type(error).__mro__)


def is_interruption(error: BaseException) -> bool:
    """Tell whether this is Ctrl-C, a time limit, `pytest.exit`, a debugger's quit, or a group that holds one."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_interruption, error.exceptions))
    if isinstance(error, KeyboardInterrupt | OutOfTime):
        return True
    if (type(error).__module__, type(error).__name__) in (("_pytest.outcomes", "Exit"), ("bdb", "BdbQuit")):
        return True
    # pytest-timeout raises what `pytest.fail` does, so only the place that it comes from gives it away.
    return not isinstance(error, Exception) and any(
        frame.f_globals.get("__name__") == "pytest_timeout" for frame, _ in walk_tb(error.__traceback__)
    )
