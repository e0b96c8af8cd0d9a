"""`senod demo`: the real daemon, over real sockets, between a stand-in scanner and a stand-in PACS."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.uid import generate_uid
from pynetdicom import StoragePresentationContexts, _config, build_context, evt
from rich.console import Console

from senod.commands.status import print_status
from senod.console.auth.passwords import hash_password
from senod.dimse._internals import application_entity, wait_on_progress
from senod.errors import SetupError
from senod.ledger.access.accounts import AccountOrder
from senod.ledger.access.roles import Role
from senod.operations.control import control
from senod.operations.status import Report, read_status
from senod.service.signals import StopRequest
from senod.settings.loading import Settings, load_settings
from senod_workers.batch import BatchError, close_to_others, walk, write_preview
from senod_workers.contract import Kind
from senod_workers.images.headers import identify
from senod_workers.mammography.calcifications.spec import MEASUREMENTS
from senod_workers.phantoms.datasets import photograph_dataset
from senod_workers.phantoms.mammograms import draw_phantom, phantom_dataset
from senod_workers.phantoms.torso import Look, draw_torso

HOST = "127.0.0.1"
PATIENCE_SECONDS = 180
"""How long the demo waits with nothing changing."""

_KINDS = {"SR": Kind.REPORT, "OT": Kind.OVERLAY, "PR": Kind.PRESENTATION_STATE, "XC": Kind.PHOTOGRAPH}
_OWN_FILE = re.compile(r"daemon\.log|[0-9a-f]{10}-[a-z_-]+-\d+\.(dcm|png)")
_PHOTOGRAPH_SIZE = (1200, 1600)
_DEVICES = ("DEMO ROOM 1", "DEMO ROOM 2")


def run_demo(paths: Sequence[Path], out: Path, *, keeps_running: bool = False) -> bool:
    """Return whether every image was analysed or skipped, and every result came back."""
    # A site's own variables would point the demo at its real data directory and its real PACS.
    for name in [name for name in os.environ if name.upper().startswith("SENOD_")]:
        del os.environ[name]
    files = _files(paths, out)
    _make_private_folder(out)
    pictures: list[Path] = []
    with TemporaryDirectory() as folder, _stand_in_pacs(out, pictures) as pacs_port:
        config = _write_config(Path(folder), pacs_port)
        settings = load_settings(config)
        with _daemon(config, out / "daemon.log") as daemon:
            if not paths:
                typer.echo("Drawing a simulated four-view exam, with a cluster in the left breast, and a photograph")
                for_console = [*_earlier_exams(), *_further_visits()] if keeps_running else []
                files = _save([*_first_study(), *for_console], Path(folder))
            status = _send_and_wait(files, daemon, settings, out)
            print_status(status, Console(highlight=False))
            typer.echo(f"\nWhat the PACS received, and the daemon's log, are in {out.resolve()}")
            typer.echo("The pictures:" if pictures else "No picture came back.")
            for picture in pictures:
                typer.echo(f"  {picture.resolve()}")
            if keeps_running:
                _offer_console(settings)
    return bool(status["totals"]["failures"] == 0)


def _make_private_folder(out: Path) -> None:
    """Make `out`, with all that this demo and earlier ones write there closed to others. The results name patients."""
    os.umask(0o077)
    out.mkdir(parents=True, exist_ok=True)
    close_to_others(out, {path.name for path in out.iterdir() if _OWN_FILE.fullmatch(path.name)})


def _files(paths: Sequence[Path], out: Path) -> list[Path]:
    try:
        found = list(walk(paths, leave_out=[out]))
    except BatchError as error:
        raise SetupError(str(error)) from error
    for file in found:
        if file.reason:
            typer.echo(f"Not sent, since {file.reason.sentence}: {typer.format_filename(file.path)}")
    return [Path(file.path) for file in found if file.reason is None]


def _save(datasets: Sequence[Dataset], folder: Path) -> list[Path]:
    files = [folder / f"{number}.dcm" for number in range(len(datasets))]
    for dataset, file in zip(datasets, files, strict=True):
        dataset.save_as(file, enforce_file_format=True)
    return files


def _send_and_wait(files: Sequence[Path], daemon: subprocess.Popen[bytes], settings: Settings, out: Path) -> Report:
    _wait(daemon, out, lambda: (None, _is_listening(settings.receiver.port)))
    typer.echo(f"Sending to SENOD at {HOST}:{settings.receiver.port}")
    if sum(_send(file, settings.receiver.port) for file in files) == 0:
        raise SetupError("no DICOM file could be sent")

    def progress() -> tuple[object, bool]:
        status = read_status(settings, 0, limit=1)
        return status, _is_idle(status)

    _wait(daemon, out, progress)
    return read_status(settings, time.time(), limit=20)


def _offer_console(settings: Settings) -> None:
    """Add the demo's account, and say how to log in.

    The password is made for this run, and goes with the demo's data directory.
    """
    stop, password = StopRequest(), secrets.token_urlsafe(12)
    order = AccountOrder(
        action="add_user", name="demo", full_name="Demo user", roles=list(Role), password_hash=hash_password(password)
    )
    with control(settings) as give:
        give(order)
    typer.echo(f"\nConsole:  {settings.http.url}/\nName:     demo\nPassword: {password}")
    typer.echo("Press Ctrl-C to stop, which deletes the demo's cases.")
    stop.wait()


@contextmanager
def _stand_in_pacs(out: Path, pictures: list[Path]) -> Iterator[int]:
    def store(event: evt.Event) -> int:
        dataset: Dataset = event.dataset
        title = dataset.get("SeriesDescription", "")
        kind = Kind.MEASUREMENTS if MEASUREMENTS.title in title else _KINDS[dataset.Modality]
        topic = "aesthetic-" if "aesthetic" in title else ""
        path = out / f"{identify(dataset).case_key[:10]}-{topic}{kind}-{dataset.InstanceNumber}.dcm"
        path.write_bytes(event.encoded_dataset())
        if kind is Kind.OVERLAY:
            pictures.append(write_preview(dcmread(path), path))
        return 0

    entity = application_entity("DEMO_PACS")
    entity.supported_contexts = StoragePresentationContexts
    server = entity.start_server((HOST, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    assert server is not None
    try:
        yield server.server_address[1]
    finally:
        entity.shutdown()


def _write_config(folder: Path, pacs_port: int) -> Path:
    with socket.create_server((HOST, 0)) as dicom, socket.create_server((HOST, 0)) as http:
        lines = [
            f"receiver = {{ port = {dicom.getsockname()[1]}, quiet_seconds = 3 }}",
            f"http = {{ port = {http.getsockname()[1]} }}",
            "[[destinations]]",
            f'name = "demo"\nae_title = "DEMO_PACS"\nhost = "{HOST}"\nport = {pacs_port}',
            f"results = {json.dumps(list(Kind))}",
        ]
    (folder / "senod.toml").write_text("\n".join(lines))
    return folder / "senod.toml"


@contextmanager
def _daemon(config: Path, log_file: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "senod", "serve", "--config", str(config)]
    with log_file.open("wb") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _is_idle(status: Report) -> bool:
    return status["totals"]["unfinished_cases"] == 0 and not any(queue["waiting"] for queue in status["destinations"])


def _wait(daemon: subprocess.Popen[bytes], out: Path, look: Callable[[], tuple[object, bool]]) -> None:
    """Wait for as long as anything changes. `look` returns the state of things, and whether the wait is over."""
    last, changed_at = None, time.monotonic()
    while daemon.poll() is None and time.monotonic() - changed_at < PATIENCE_SECONDS:
        state, is_over = look()
        if is_over:
            return
        if state != last:
            last, changed_at = state, time.monotonic()
        time.sleep(0.2)
    raise SetupError(f"the demo's daemon did not finish: see {out / 'daemon.log'}")


def _send(file: Path, port: int) -> bool:
    """Send the file's bytes as they are, like a scanner would."""
    _config.STORE_SEND_CHUNKED_DATASET = True
    try:
        meta = read_file_meta_info(file)
        context = build_context(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID)
    except (InvalidDicomError, AttributeError, ValueError, EOFError):
        typer.echo(f"Not sent, since it has no DICOM file header: {typer.format_filename(file)}")
        return False
    association = application_entity("DEMO_SCANNER").associate(
        HOST, port, [context], ae_title="SENOD", evt_handlers=[(evt.EVT_ACCEPTED, wait_on_progress)]
    )
    is_stored = association.is_established and association.send_c_store(file).get("Status") == 0
    association.release()
    if not is_stored:
        typer.echo(f"Refused by senod: {typer.format_filename(file)} ({meta.TransferSyntaxUID.name})")
    return bool(is_stored)


def _first_study() -> Iterator[Dataset]:
    """Yield four views, with a cluster in the left breast, and a photograph."""
    study_uid = generate_uid(None)
    views = ("R", "CC", 0, 0), ("L", "CC", 2, 9), ("R", "MLO", 1, 0), ("L", "MLO", 2, 9)
    for seed, (side, view, singles, cluster) in enumerate(views):
        phantom = draw_phantom(side, view, seed=seed, singles=singles, cluster=cluster)
        yield _filed(phantom_dataset(phantom, study_uid=study_uid), "DEMO1", device=_DEVICES[0])
    torso = draw_torso(3, look=Look(scar=True), size=_PHOTOGRAPH_SIZE)
    yield _filed(photograph_dataset(torso.rgb, study_uid=study_uid), "DEMO1")


def _further_visits() -> Iterator[Dataset]:
    """Yield two earlier visits of that patient, and another patient whose photograph is declined."""
    visits = (
        ("PHANTOM", 730, 5, Look(scar=True)),
        ("PHANTOM", 365, 8, Look(scar=True, background="grey")),
        ("MANNEQUIN", 0, 4, Look(skin="dark", defect="no nipple")),
    )
    for number, (patient_id, days_ago, seed, look) in enumerate(visits, start=2):
        rgb = draw_torso(seed, look=look, size=_PHOTOGRAPH_SIZE).rgb
        dataset = photograph_dataset(rgb, study_uid=generate_uid(None), patient_id=patient_id)
        dataset.StudyDate = dataset.ContentDate = f"{datetime.now(UTC) - timedelta(days_ago):%Y%m%d}"
        yield _filed(dataset, f"DEMO{number}")


def _earlier_exams() -> Iterator[Dataset]:
    """Yield exams for the figures: one view from each of two devices, in each of the last three months."""
    for number, cluster in enumerate((8, 0, 0, 0, 0, 6)):
        phantom = draw_phantom("L", "CC", seed=10 + number, singles=1, cluster=cluster, spacing_mm=0.14)
        dataset = phantom_dataset(phantom, study_uid=generate_uid(None))
        dataset.PatientID, dataset.PatientName = f"PHANTOM{number + 1}", f"Phantom^Number {number + 1}"
        day = datetime.now(UTC).replace(day=15) - timedelta(30 * (1 + number // 2))
        dataset.StudyDate = dataset.ContentDate = f"{day:%Y%m%d}"
        yield _filed(dataset, f"DEMO{number + 5}", device=_DEVICES[number % 2])


def _filed(dataset: Dataset, accession: str, *, device: str = "") -> Dataset:
    dataset.AccessionNumber, dataset.StationName = accession, device
    return dataset
