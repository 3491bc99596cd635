"""Tell the user's code and libraries from the rest."""

import os
import sys
import sysconfig

_STANDARD = tuple({os.path.dirname(os.__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep})
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_RUNNERS = frozenset("_pytest pytest pluggy xdist execnet coverage pytest_cov pytest_timeout".split())
_SCHEDULERS = frozenset({"asyncio", "anyio"})
"""What an event loop leaves open is explored by `aio`."""


def is_users(file: str, module: str) -> bool:
    """Tell code that is neither the standard library's nor that of something that runs tests or tasks."""
    package = module.partition(".")[0]
    if file.startswith("<"):  # The code is frozen, or was made by `exec`.
        is_standard = package in sys.stdlib_module_names or package.startswith("namedtuple_")
    else:
        is_standard = file.startswith(_STANDARD) and not is_installed(file)
    return not is_standard and package not in _RUNNERS and package not in _SCHEDULERS


def is_installed(file: str) -> bool:
    return any(part in file for part in _INSTALLED)
