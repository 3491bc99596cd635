import importlib
import platform
import sys
import warnings

from nondet import CompileWarning

NAMES = [
    "everyday",
    "replay",
    "engines",
    "depth",
    "tabling",
    "strategies",
    "domains",
    "optimizing",
    "resources",
    "checking",
    "liveness",
    "aio",
    "threads",
    "network",
    "parallel",
]

if __name__ == "__main__":
    warnings.simplefilter("error", CompileWarning)
    print(f"Python {platform.python_version()} on {platform.machine()}")
    for name in sys.argv[1:] or NAMES:
        importlib.import_module(f"tests.bench.{name}").main()
