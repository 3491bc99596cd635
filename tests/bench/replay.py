"""Replay beside a bare replaying `amb`, by the script that holds the speed targets, if it is here."""

import re
import subprocess
import sys
from pathlib import Path

from tests.bench import header, row, spread

SCRIPT = Path(__file__).parents[3] / "shared" / "speed.py"


def ratio():
    done = subprocess.run([sys.executable, SCRIPT, "replay"], capture_output=True, text=True)
    return float(re.search(r"replay/prefix ([\d.]+)", done.stdout)[1])


def main():
    if SCRIPT.exists():
        header("All solutions of", "replay / bare amb")
        row("five small searches, geometric mean", spread([ratio() for _ in range(5)]))
