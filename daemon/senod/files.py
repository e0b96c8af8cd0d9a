"""List the files that a user points at."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from senod.errors import SetupError


def list_files(paths: Sequence[Path], *, leave_out: Path) -> list[Path]:
    """Return every file at or below `paths`, once and in a fixed order. `leave_out` is the output folder."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise SetupError(f"{path} does not exist")
        for file in _below(path, {leave_out.resolve()} - {path.resolve()}) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follow links, but no folder twice. A folder that cannot be listed raises, so that none is missed."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.is_dir():
            yield from _below(entry, seen)
        elif entry.is_file():
            yield entry
