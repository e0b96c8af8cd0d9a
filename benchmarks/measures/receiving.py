"""How fast images come in, and what many senders cost."""

import secrets
import time
from functools import partial

import psutil
from pydicom import dcmread
from pydicom.uid import generate_uid

from measures.bench import Figure, interleaved, seconds, store, storescu
from senod.delivery.transport import ResultFile, Stored
from support.images import save
from support.servers import orthanc_in
from support.transports import transport_to

IMAGES, ROUNDS, SENDERS = 4, 7, 20


def ingest(bench):
    """senod and Orthanc sync each image before they answer. storescp does not."""
    files, daemon = [bench.inputs.phantom()] * IMAGES, bench.daemon(0)
    orthanc = bench.stack.enter_context(orthanc_in(bench.folder))
    ports = {"senod": daemon.port, "Orthanc": orthanc.destination["port"], "storescp": bench.storescp().port}
    took = interleaved(ROUNDS, {name: partial(seconds, store, port, files) for name, port in ports.items()})
    if len(daemon.events("image_received")) != IMAGES * (ROUNDS + 1):
        raise RuntimeError("senod did not keep every image")
    rates = {name: IMAGES * files[0].stat().st_size / 1e6 / time for name, time in took.items()}
    yield Figure(", ".join(f"{name} {rate:.0f} MB/s" for name, rate in rates.items()))
    for name, least in (("Orthanc", 4), ("storescp", 2)):
        ratio = rates["senod"] / rates[name]
        yield Figure(f"{ratio:.2f} times the rate of {name}", f"at least {least}", ratio >= least)


def web_ingest(bench):
    """The same by STOW-RS, one image a request."""
    token, dataset = secrets.token_hex(16), dcmread(bench.inputs.phantom())
    daemon = bench.daemon(0, receiver={"web_senders": [{"ae_title": "WEB", "token": token}]})
    orthanc = bench.stack.enter_context(orthanc_in(bench.folder, "OrthancDicomWeb"))
    peers = {"senod": {"url": f"{daemon.settings.http.url}/dicom-web", "token": token}, "Orthanc": orthanc.web}
    took = interleaved(
        ROUNDS, {name: partial(post_seconds, peer, dataset, bench.folder) for name, peer in peers.items()}
    )
    rate, ratio = len(dataset.PixelData) / 1e6 / took["senod"], took["Orthanc"] / took["senod"]
    yield Figure(f"{rate:.0f} MB/s, {ratio:.2f} times the rate of Orthanc", "at least 2", ratio >= 2)


def post_seconds(peer, dataset, folder):
    """Return how long a DICOMweb server takes to store the image under a new UID."""
    dataset.SOPInstanceUID = generate_uid()
    file = ResultFile(save(dataset, folder, "posted"), dataset.SOPClassUID, dataset.SOPInstanceUID, lambda: True)
    transport, started = transport_to(**peer), time.perf_counter()
    if list(transport.store([file])) != [Stored(file)]:
        raise RuntimeError("an image was not stored")
    return time.perf_counter() - started


def senders(bench):
    """The daemon is the supervisor and the coordinator. Workers have their own memory."""
    files, daemon = [bench.inputs.phantom()] * IMAGES, bench.daemon(0)
    family, coordinator = daemon.family(), daemon.child("coordinator")
    running = [storescu(daemon.port, files) for _ in range(SENDERS)]
    peak_mb = at_once = 0
    while any(sender.poll() is None for sender in running):
        peak_mb = max(peak_mb, sum(process.memory_info().rss for process in family) / 1e6)
        connections = (c for c in coordinator.net_connections("tcp") if c.status == psutil.CONN_ESTABLISHED)
        at_once = max(at_once, sum(connection.laddr.port == daemon.port for connection in connections))
        time.sleep(0.05)
    refused, kept = sum(bool(sender.returncode) for sender in running), len(daemon.events("image_received"))
    text = f"{refused} of {SENDERS} senders refused, {at_once} connected at once, {kept} images kept"
    yield Figure(text, "none refused", not refused and kept == SENDERS * IMAGES)
    yield Figure(f"{peak_mb:.0f} MB at the peak", "under 300", peak_mb < 300)
