"""senod finds calcifications in mammograms and grades breast photographs. Research use only.

`analyze_image` and `analyze_study` are its Python API, which docs/python.md describes. It is loaded on first use. The
rest of this package is the daemon and the command line.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from senod.api.errors import InputError, NotAnalysedError, SenodError
    from senod.api.functions import analyze_image, analyze_study
    from senod.api.results import MammogramResult, NotAnalysed, PhotographResult, StudyResult

if "dl" in sys.modules or find_spec("dl"):
    import_module("senod_workers")  # which lets pydicom be imported beside a folder of that name

__all__ = [
    "InputError",
    "MammogramResult",
    "NotAnalysed",
    "NotAnalysedError",
    "PhotographResult",
    "SenodError",
    "StudyResult",
    "analyze_image",
    "analyze_study",
]

if not TYPE_CHECKING:  # a type checker would take every name for valid

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"senod.api.{module}") for module in ("errors", "functions", "results"))
        return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
