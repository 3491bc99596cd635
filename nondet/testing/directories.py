"""Put a directory back as it was."""

import os
import stat
from pathlib import Path
from typing import NamedTuple, TypeAlias


class _Entry(NamedTuple):
    """A file with its bytes, a link with its target, a directory with its entries, or something else."""

    mode: int
    content: "bytes | str | Listing | None"


Listing: TypeAlias = dict[str, _Entry]


def read(directory: Path) -> Listing:
    return {name: _read_entry(directory / name) for name in os.listdir(directory)}


def _read_entry(path: Path) -> _Entry:
    mode = path.lstat().st_mode
    try:
        if stat.S_ISLNK(mode):
            return _Entry(mode, os.readlink(path))
        if stat.S_ISDIR(mode):
            return _Entry(mode, read(path))
        return _Entry(mode, path.read_bytes() if stat.S_ISREG(mode) else None)
    except PermissionError:
        return _Entry(mode, None)


def restore(directory: Path, listing: Listing) -> None:
    """A file that is still there is written in place, since a fixture may have it open."""
    directory.mkdir(exist_ok=True)
    if not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
        directory.chmod(stat.S_IRWXU)
    for name in os.listdir(directory):
        mode = (directory / name).lstat().st_mode
        if name not in listing or stat.S_IFMT(mode) != stat.S_IFMT(listing[name].mode):
            _remove(directory / name, mode)
    for name, entry in listing.items():
        _restore_entry(directory / name, entry)


def _remove(path: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        restore(path, {})
        path.rmdir()
    else:
        path.unlink()


def _restore_entry(path: Path, entry: _Entry) -> None:
    if isinstance(entry.content, dict):
        restore(path, entry.content)
    elif entry.content is None or (os.path.lexists(path) and _read_entry(path) == entry):
        return
    elif isinstance(entry.content, str):
        path.unlink(missing_ok=True)
        path.symlink_to(entry.content)
        return
    else:
        if path.exists() and path.stat().st_nlink > 1:
            path.unlink()  # The other name may lie outside the directory.
        elif path.exists():
            path.chmod(stat.S_IRUSR | stat.S_IWUSR)
        path.write_bytes(entry.content)
    if path.stat().st_mode != entry.mode:
        path.chmod(stat.S_IMODE(entry.mode))
