"""`senod check`: try all that the settings name, and change nothing."""

import os
import shutil
import socket
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from tempfile import TemporaryFile

import httpx
from pydicom import uid

from senod.archives import await_answer
from senod.delivery import AskableTransport, ClassesRefusedError, PeerError
from senod.errors import CheckWarning, SetupError
from senod.jobs.dispatch import BROKER_ERRORS, broker_app, queue_depth
from senod.jobs.worker_access import daemon_client
from senod.ledger.database import check_sqlite, is_sound, read_only
from senod.ledger.results import destinations
from senod.operations.archive_check import check_archive
from senod.operations.health.certificates import expired, expiries, expiring
from senod.operations.links import orders_in, transport_for
from senod.settings.archives import ModalityWorklist
from senod.settings.destinations import Destination
from senod.settings.loading import Settings
from senod.storage.lock import is_locked
from senod.storage.spool import Spool
from senod_workers import __version__, analyses

Check = Callable[[Settings], str]
"""Returns what it found, or raises `SetupError`."""


def run_checks(settings: Settings, say: Callable[[str], None]) -> bool:
    """Run the checks that apply here, and return whether all passed."""
    say("ok    settings: valid")
    has_passed = True
    for name, check in _checks_for(settings).items():
        try:
            found = check(settings)
            verdict = "warn" if isinstance(found, CheckWarning) else "ok"
            say(f"{verdict:6}{name}: {found}")
        except (SetupError, OSError) as error:
            say(f"FAIL  {name}: {error}")
            has_passed = False
    return has_passed


def _checks_for(settings: Settings) -> dict[str, Check]:
    """Return the checks by name. A worker's machine has only the broker, the daemon and their certificates."""
    checks: dict[str, Check]
    if settings.workers.daemon_url:
        checks = {"broker": _broker, "job API": _job_api}
        if settings.workers.daemon_ca or settings.broker.ca:
            checks["certificates"] = _certificates
        return checks
    checks = {
        "model": _model,
        "certificates": _certificates,
        "disk": _disk,
        "broker": _broker,
        "daemon": _daemon,
        "queues": _queues,
    }
    for destination in settings.destinations:
        checks[f"to {destination.name}"] = partial(_destination, destination=destination)
    for archive in settings.archives:
        checks[f"from {archive.name}"] = partial(check_archive, archive=archive)
    for worklist in settings.modality_worklists:
        checks[f"worklist {worklist.name}"] = partial(_modality_worklist, worklist=worklist)
    return checks


def _model(settings: Settings) -> str:
    versions = " and ".join(topic.version for topic in settings.load_topics().values() if topic.version)
    shadow = settings.reading.load_shadow()
    return f"{versions}, and {shadow.version} in shadow" if shadow else versions


def _certificates(settings: Settings) -> str:
    times, now = expiries(settings), time.time()
    if past := expired(times, now):
        raise SetupError("; ".join(past))
    if soon := expiring(times, now):
        return CheckWarning("; ".join(soon))
    return f"{' and '.join(settings.served_tls or times)} loaded" if times else "none set"


def _disk(settings: Settings) -> str:
    check_sqlite()
    spool = Spool(settings.data_dir)
    nearest = next(folder for folder in (spool.root, *spool.root.parents) if folder.exists())
    try:
        with TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
    except OSError as error:
        raise SetupError(f"cannot write in {nearest}: {error.strerror}") from error
    free = f"{shutil.disk_usage(nearest).free / 1e9:.1f} GB free"
    if not Spool(nearest).has_room(settings.limits.reserve_mb):
        raise SetupError(f"only {free} in {nearest}, which is within the reserve: images are refused")
    if not spool.ledger.exists():
        return f"{spool.root} will be set up at the first start; {free}"
    with read_only(spool.ledger) as db:
        if not is_sound(db):
            raise SetupError(f"the ledger {spool.ledger} is damaged: restore a backup")
    return f"{spool.root} is writable and its ledger is sound; {free}"


def _queues(settings: Settings) -> str:
    """Check that every waiting result has a destination in the settings."""
    ledger = Spool(settings.data_dir).ledger
    if not ledger.exists():
        return "none yet"
    with read_only(ledger) as db:
        stranded = destinations.stranded(db, settings.destinations)
        renamed = destinations.renamed(db, settings.destinations)
    if stranded:
        waits = ", ".join(f"{count} for {name}" for name, count in stranded.items())
        raise SetupError(f"results wait for a name that the settings lack ({waits}): see `senod reroute --help`")
    moves = "; ".join(f"{old} is taken to be renamed {new}, and its results go there" for old, new in renamed.items())
    return CheckWarning(moves) if moves else "every result has its destination"


def _broker(settings: Settings) -> str:
    if settings.broker.url is None:
        if settings.workers.daemon_url:
            raise SetupError("workers.daemon_url is set, so broker.url is needed")
        return "embedded"
    try:
        with broker_app(settings, "check").connection_for_write(transport_options={"max_retries": 0}) as connection:
            queue_depth(connection, "check")
    except BROKER_ERRORS as error:
        raise SetupError(f"Redis cannot be used: {error}") from error
    return "Redis answers"


def _daemon(settings: Settings) -> str:
    if is_locked(settings.data_dir):
        return f"running; {_job_api(settings)}"
    for key, section in (("receiver", settings.receiver), ("http", settings.http)):
        try:
            family = socket.AF_INET6 if ":" in section.host else socket.AF_INET
            socket.create_server((section.host, section.port), family=family).close()
        except OSError as error:
            raise SetupError(f"not running, and it could not listen on {key}.port: {error.strerror}") from error
    return "not running; its ports are free"


def _job_api(settings: Settings) -> str:
    with daemon_client(settings) as http:
        try:
            response = http.get("/jobs/version")
        except httpx.HTTPError as error:
            raise SetupError(f"no answer from {http.base_url}: {error}") from error
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        raise SetupError("the daemon does not accept this http.token")
    if response.status_code != HTTPStatus.OK or response.text != __version__:
        raise SetupError(f"what answers at {http.base_url} is not senod {__version__}")
    return "the token is accepted"


def _destination(settings: Settings, destination: Destination) -> str:
    """Check that a destination would take its results. Nothing is stored."""
    wanted = {
        (output.kind, topic): output.sop_class_uid
        for topic, output in analyses.outputs()
        if destination.takes(output.kind, topic, is_signed=True)
    }
    transport = transport_for(settings, destination)
    try:
        answer = transport.check(list(wanted.values()))
    except ClassesRefusedError as error:
        refused = [f"{kind} ({topic})" for (kind, topic), sop_class in wanted.items() if sop_class in error.classes]
        raise SetupError(f"it does not accept: {', '.join(refused)}") from error
    if destination.is_dimse:
        answer += f", and accepts {', '.join(dict.fromkeys(kind for kind, _ in wanted))}"
    if not isinstance(transport, AskableTransport):
        return answer
    if not destination.rejection_notes:
        return f"{answer}; it is sent no rejection notes"
    if destination.is_dimse:
        try:
            transport.check([uid.KeyObjectSelectionDocumentStorage])
        except ClassesRefusedError:
            return f"{answer}; it takes no rejection notes, so a wrong result must be deleted there by hand"
        answer += "; it takes rejection notes"
    if why := transport.why_not_askable():
        return CheckWarning(f"{answer}; it cannot be asked about a result, so a withdrawal sends it no note: {why}")
    return f"{answer}; it can be asked about a result"


def _modality_worklist(settings: Settings, worklist: ModalityWorklist) -> str:
    try:
        await_answer(orders_in(settings, worklist)("SENOD-CHECK"))
    except PeerError as error:
        raise SetupError(error.words("the worklist")) from error
    return "answers a query"
