"""Run a script in a process of its own, as a user would."""

import subprocess
import sys
from textwrap import dedent

IMPORTS = "from nondet import *\n"


def script(folder, source):
    (path := folder / "script.py").write_text(IMPORTS + dedent(source))
    return path


def output_of(folder, source, *flags, env=None):
    """Return the lines that a script prints into a pipe. It must end well, and print no error."""
    command = [sys.executable, *flags, script(folder, source)]
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.splitlines()
