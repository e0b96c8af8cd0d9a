"""Small things done to words, which reports, commands and the ledger share."""

import unicodedata


def counted(number: float, noun: str) -> str:
    """Return a number with its noun, in the plural unless it is one."""
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def folded(text: str) -> str:
    """Return the text without case or accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
