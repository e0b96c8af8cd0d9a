"""Markdown for reports and model cards."""

import re
from collections.abc import Iterable, Sequence

from senod_workers.words import on_one_line

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~]")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, with no line break after its last row."""
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def as_markdown(text: str) -> str:
    """Return a user's text so that Markdown shows it as it is, on one line."""
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", on_one_line(text))
