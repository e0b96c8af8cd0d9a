"""Who is logged in. Sessions live in memory, so a restart ends them all."""

import secrets
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from senod.console.sent_forms import SentForm
from senod.console.work_list import ALL_CASES, WorkList
from senod.context import Context
from senod.ledger.access.accounts import Account

if TYPE_CHECKING:
    from senod.console.upload import PendingUpload, UploadForm

LONGEST_SECONDS = 12 * 3600
"""A session ends after this however busy it is: a long shift."""
MOST_OF_AN_ACCOUNT = 20
"""Open sessions of one account. A further login ends the oldest."""
_MOST_SEARCHES = 50


def cookie_name(context: Context, purpose: Literal["login", "session", "logout"]) -> str:
    """Return a cookie's name. It holds the port, since browsers share cookies between the daemons of one host."""
    return f"senod-{purpose}-{context.settings.http.port}"


@dataclass
class Session:
    """One login, and what the console remembers for it between requests."""

    account_name: str
    password_hash: str = field(repr=False)
    """As it was at login. A new password ends the session."""
    started_at: float
    used_at: float
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    csrf: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    notice: tuple[str, str] | None = None
    """For the next page: its tone and its words."""
    sent_forms: dict[bytes, SentForm] = field(default_factory=dict)
    searches: dict[str, str] = field(default_factory=dict)
    """The words that were searched for, by the key that `remember_search` gave."""
    last_list: WorkList = ALL_CASES
    """The list that was seen last, which "Next exam" follows unless its address names another."""
    case_list: WorkList = ALL_CASES
    """The days, filters and order that were last chosen under Cases."""
    pending_uploads: dict[str, "PendingUpload"] = field(default_factory=dict)
    """The uploads that wait for confirmation, by key. Each tab may have one."""
    confirmed_uploads: set[str] = field(default_factory=set)
    upload_forms: dict[str, "UploadForm"] = field(default_factory=dict)

    def remember_search(self, search: str) -> str:
        """Keep a search, and return a key for it.

        The key goes in the address, so no name reaches a browser's history.
        """
        key = secrets.token_hex(4)
        self.searches = dict([*self.searches.items(), (key, search)][-_MOST_SEARCHES:])
        return key


class Sessions:
    """All open sessions, found by their cookie's token."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds, self._lock = idle_seconds, threading.Lock()
        self._open: dict[str, Session] = {}

    def start(self, account: Account, now: float) -> Session:
        """Open a session for an account whose password has been checked."""
        session = Session(account.name, account.password_hash, now, now)
        with self._lock:
            own = [each for each in self._open.values() if each.account_name == account.name]
            for old in own[: 1 - MOST_OF_AN_ACCOUNT]:
                del self._open[old.token]
            self._open[session.token] = session
        return session

    def find(self, token: str, now: float) -> Session | None:
        """Return the token's session, unless it has ended or has just run out."""
        session = self._open.get(token)
        if session and self.seconds_left(session, now) < 0:
            self.end(session)
            return None
        return session

    def seconds_left(self, session: Session, now: float) -> float:
        """Return how long the session lasts if it is not used again."""
        return min(session.used_at + self._idle_seconds, session.started_at + LONGEST_SECONDS) - now

    def end(self, session: Session) -> bool:
        """End a session, and delete its unconfirmed uploads. Return whether it was still open."""
        with self._lock:
            was_open = self._open.pop(session.token, None) is not None
        for pending in list(session.pending_uploads.values()):
            pending.discard()
        return was_open
