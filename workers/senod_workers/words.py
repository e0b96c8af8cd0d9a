"""Small pieces of English that reports, commands and the console share."""


def counted(number: float, noun: str) -> str:
    """Return a number with its noun, in the plural unless it is one."""
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"
