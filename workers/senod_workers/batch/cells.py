"""Text for a CSV cell that a spreadsheet shows and never runs."""

# The ASCII signs, and their full-width forms, which Excel also accepts in East Asian locales.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def as_text(value: str) -> str:
    """Return `value` on one line, after an apostrophe if a spreadsheet would take it for a formula.

    Pass text only: a negative number would become text too. Quoting is left to the `csv` module.
    """
    line = "".join(character if character.isprintable() else " " for character in value)
    # A spreadsheet that splits at semicolons starts a cell after each one, whatever the file's own delimiter is.
    return ";".join(_inert(part) for part in line.split(";"))


def _inert(part: str) -> str:
    return f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part
