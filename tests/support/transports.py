"""What the tests of every transport need: a result to send, and a slow link."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

from senod.delivery.transport import ResultFile
from senod.operations.links import transport_for
from senod.settings.loading import Settings
from senod_workers.reports.compression import compress
from support.needs import HOST


def transport_to(**destination):
    settings = Settings(destinations=[{"name": "pacs"} | destination])
    return transport_for(settings, settings.destinations[0])


def result_file(folder, sop_class=SecondaryCaptureImageStorage, *, pixel_bytes=2, offer=lambda: True, **attributes):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.PatientID = sop_class, generate_uid(), "P1"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = generate_uid(), generate_uid()
    dataset.update(attributes)
    dataset.add_new("PixelData", "OW", bytes(pixel_bytes))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path = folder / f"{dataset.SOPInstanceUID}.dcm"
    dataset.save_as(path, enforce_file_format=True)
    return ResultFile(path, sop_class, dataset.SOPInstanceUID, offer)


def overlay_file(folder):
    """Return a compressed overlay, and its pixels."""
    file = result_file(folder, PatientName="Sørensen^Åse", SpecificCharacterSet="ISO_IR 192")
    dataset, pixels = dcmread(file.path), np.random.default_rng(0).integers(0, 256, (31, 45, 3), np.uint8)
    dataset.set_pixel_data(pixels, "RGB", 8, generate_instance_uid=False)
    compress(dataset)
    dataset.save_as(file.path)
    return file, pixels


@contextmanager
def slow_link(target_port, *, bytes_a_second, stall_after_bytes=float("inf")):
    """Yield a port whose connections are carried to `target_port` at this rate."""
    done = threading.Event()

    def carry(source, sink):
        carried = 0
        with suppress(OSError):
            while data := source.recv(1 << 15):
                sink.sendall(data)
                carried += len(data)
                done.wait(None if carried > stall_after_bytes else len(data) / bytes_a_second)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                near = stack.enter_context(listener.accept()[0])
                far = stack.enter_context(socket.create_connection((HOST, target_port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server((HOST, 0)))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
        stack.callback(done.set)
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
