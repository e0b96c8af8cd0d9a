"""Keep an output folder, whose files name patients, from the machine's other users."""

import stat
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


def close_to_others(folder: Path, own_names: Set[str]) -> None:
    """Make private the entries of `folder` that senod wrote, and the folder itself if it holds nothing else.

    A folder that has other uses, such as the input folder or the system's temporary one, keeps its mode.
    """
    entries = list(folder.iterdir())
    own = [entry for entry in entries if entry.name in own_names and not entry.is_symlink()]
    is_senods = len(own) == len(entries) and not folder.stat().st_mode & stat.S_ISVTX
    for path in [*own, folder] if is_senods else own:
        make_private(path)


def make_private(path: Path) -> None:
    """Let only its owner use a file or folder. Another user's, or one on a disk without modes, stays as it is."""
    with suppress(OSError):
        path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)
