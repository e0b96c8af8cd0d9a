"""Find every file at or below the paths that a user gives, and say what could not be followed."""

import errno
import os
from collections import deque
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from senod_workers.batch.host import BatchError
from senod_workers.batch.sorting import File, has_image_name
from senod_workers.reasons import Reason


def walk(paths: Sequence[Path], *, leave_out: Sequence[Path] = ()) -> Iterator[File]:
    """Yield each file once, in a fixed order. A folder to leave out is read only if it is one of `paths`."""
    for path in paths:
        if not path.exists():
            raise BatchError(f"{path} does not exist")
    given: dict[Path, Path] = {}
    for path in paths:
        whole = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
        given.setdefault(whole.resolve(), whole)
    left_out = {folder.resolve() for folder in leave_out}
    seen = {str(real) for real in (*given, *left_out)}
    for real, path in given.items():
        if path.is_dir():
            yield from _below(str(path), str(real), seen)
        else:
            yield File(str(path), None if path.is_file() else Reason.NOT_A_FILE)


def _below(top: str, real_top: str, seen: set[str]) -> Iterator[File]:
    """Yield the files below `top`, then those behind its links. `seen` holds real paths.

    A link that leads up is not followed: it would bring in all that lies beside `top`.
    """
    links: deque[str] = deque()
    yield from _tree(top, real_top, seen, links)
    while links:  # last, so that a file keeps its own path if it has one
        link = Path(links.popleft())
        real = link.resolve()
        if str(real) in seen or any(place.is_relative_to(real) for place in (link.parent.resolve(), Path(real_top))):
            yield File(str(link), Reason.REPEATED_FOLDER)
        else:
            seen.add(str(real))
            yield from _tree(str(link), str(real), seen, links)


def _tree(folder: str, real: str, seen: set[str], links: deque[str]) -> Iterator[File]:
    """Yield the files below `folder`, and add its links to folders to `links`. A file costs no system call."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=attrgetter("name"))
    except OSError:
        yield File(folder, Reason.CANNOT_OPEN)
        return
    for entry in entries:
        place = os.path.join(real, entry.name)  # noqa: PTH118 - a Path for each file would take most of the time
        if place in seen:
            continue
        try:
            is_file, is_folder = entry.is_file(), entry.is_dir()
        except OSError as error:
            yield _unreachable(entry.path) if error.errno == errno.ELOOP else File(entry.path, Reason.CANNOT_OPEN)
            continue
        if not is_folder:
            yield File(entry.path) if is_file else _unreachable(entry.path)
        elif entry.is_symlink():
            links.append(entry.path)
        else:
            seen.add(place)
            yield from _tree(entry.path, place, seen, links)


def _unreachable(path: str) -> File:
    return File(path, Reason.CANNOT_OPEN if has_image_name(path) else Reason.NOT_A_FILE)
