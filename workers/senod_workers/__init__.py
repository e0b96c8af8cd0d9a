"""Files in, files out: everything that looks at pixels. Never imports `senod`."""

import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

__version__ = version("senod")


def _import_gdcm_past_a_folder_named_dl() -> None:
    """Import python-gdcm, before pydicom does, where it would crash.

    It looks for Python 2's module `dl`, and takes a folder or file of that name in the working directory for it.
    """
    if "gdcm" in sys.modules or not ("dl" in sys.modules or find_spec("dl")):
        return
    users_own = sys.modules.get("dl")
    sys.modules["dl"] = None  # type: ignore[assignment]  # which makes importing it fail
    try:
        import_module("gdcm")
    finally:
        del sys.modules["dl"]
        if users_own:
            sys.modules["dl"] = users_own


_import_gdcm_past_a_folder_named_dl()


__all__ = [
    "__version__",
    "analyses",
    "arrays",
    "model_files",
    "pipeline",
    "processes",
    "reasons",
    "start_up",
    "tasks",
    "words",
]
