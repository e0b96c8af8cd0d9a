"""Turn templates into pages. Every value is escaped."""

import hmac
import secrets
from datetime import UTC, datetime
from http import HTTPStatus

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from senod.reasons import explain
from senod_workers import __version__
from senod_workers.contract.grade import Grade, grade_in_words
from senod_workers.contract.measures import GEOMETRY
from senod_workers.words import counted

STATIC = f"/static/{secrets.token_hex(4)}"
"""Where the scripts and styles are. It changes at each start, so a browser can cache them and yet sees an upgrade."""
_STAMP_KEY = secrets.token_bytes(16)

_ACTIONS = {
    "retry": "Retried",
    "resend": "Sent the results again",
    "reanalyze": "Reanalysed",
    "dismiss": "Dismissed",
    "withdraw": "Withdrew the case",
    "withdraw_for_good": "Withdrew the case for good",
    "keep": "Kept one patient of a conflict",
    "lift_withdrawal": "Lifted the withdrawal",
    "pause": "Paused",
    "resume": "Resumed",
    "reroute": "Rerouted results",
    "add_user": "Added an account",
    "change_user": "Changed an account",
    "remove_user": "Removed an account",
    "keep_old": "Kept the old patient or header",
    "keep_new": "Kept the new patient or picture",
    "tick_off": "Ticked off wrong results",
    "closed_review": "Took it off the review list",
}
"""The words for the audit trail's codes. Any other code reads well enough as it is."""


def patient_stamp(case_id: str, patient_name: str, state: str) -> str:
    """Return the case's ID with a code that changes when its patient is withdrawn or renamed, and reveals no name."""
    code = hmac.digest(_STAMP_KEY, f"{state == 'withdrawn'} {patient_name}".encode(), "sha256")
    return f"{case_id}:{code[:4].hex()}"


def person(name: str) -> str:
    """Return a DICOM name as `Family, Given`, in the first script that it is written in."""
    family, *others = next(filter(None, name.split("=")), "").split("^")
    return ", ".join(filter(None, (family, " ".join(filter(None, others)))))


def moment(time: float | str | datetime) -> str:
    """Return a time to the minute, in the daemon's time zone."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return f"{(time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)).astimezone():%Y-%m-%d %H:%M}"


def span(seconds: float) -> str:
    """Return a duration in the largest unit of which it holds at least two."""
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def words(code: str) -> str:
    """Return a code, or a sentence, with a capital."""
    text = code if " " in code else code.replace("_", " ")
    return text.capitalize() if text.isupper() else text[:1].upper() + text[1:]


def field_name(code: str) -> str:
    """Return the name of a header's field, such as `Patient ID` for `patient_id`."""
    return words(" ".join(word.upper() if word in ("id", "uid", "sop") else word for word in code.split("_")))


def action_name(code: str) -> str:
    """Return the words for an entry of the audit trail."""
    return _ACTIONS.get(code) or words(code)


_TEMPLATES = Environment(
    loader=PackageLoader("senod.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"person": person, "moment": moment, "span": span, "words": words, "explain": explain}
_TEMPLATES.filters |= {"field_name": field_name, "action_name": action_name}
_TEMPLATES.globals |= {
    "version": __version__,
    "STATIC": STATIC,
    "count": counted,
    "patient_stamp": patient_stamp,
    "grade_in_words": grade_in_words,
    "GRADES": list(Grade),
    "GEOMETRY": GEOMETRY,
}


def render(template: str, status: int = HTTPStatus.OK, /, **values: object) -> HTMLResponse:
    """Return the page that a template makes of the values."""
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render({"user": None} | values), status)
