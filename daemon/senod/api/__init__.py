"""The Python API. Use it through `senod` itself, as in `senod.analyze_image(path)`.

The analysis runs in a helper process. So the caller's own process loads no image code, and nothing that a library
prints, warns of or sets can reach it. Only `work.py` runs in the helper.
"""

from senod.api.errors import InputError, NotAnalysedError, SenodError
from senod.api.functions import analyze_image, analyze_study
from senod.api.results import MammogramResult, NotAnalysed, PhotographResult, StudyResult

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
