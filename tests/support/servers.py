"""Redis and Orthanc, each started for one test."""

import json
import subprocess
from contextlib import contextmanager
from io import BytesIO

import httpx
from pydicom import dcmread

from support.needs import HOST, free_port, is_listening, program, until


class Redis:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        self._command = [program("redis-server"), "--bind", HOST, "--port", str(self.port), "--save", ""]
        self._folder = folder

    def start(self):
        self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=subprocess.DEVNULL)
        until(lambda: is_listening(self.port))

    def kill(self):
        self._process.kill()
        self._process.wait()


class Orthanc:
    def __init__(self, http, port):
        self._http = http
        self.destination = {"name": "orthanc", "ae_title": "ORTHANC", "host": HOST, "port": port}

    def upload(self, file):
        self._http.post("/instances", content=file.read_bytes()).raise_for_status()

    def get(self, path):
        return self._http.get(path).raise_for_status().json()

    def studies(self):
        """Return each study's instances by Study Instance UID, as Orthanc itself has filed them."""
        found = {}
        for study in self.get("/studies?expand"):
            uid = study["MainDicomTags"]["StudyInstanceUID"]
            assert uid not in found, "Orthanc has this study under two patients"
            found[uid] = [
                dcmread(BytesIO(self._http.get(f"/instances/{instance['ID']}/file").content))
                for instance in self.get(f"/studies/{study['ID']}/instances")
            ]
        return found

    def forward_everything(self, port):
        peer = {"AET": "SENOD", "Host": HOST, "Port": port}
        self._http.put("/modalities/senod", json=peer).raise_for_status()
        self._http.post("/modalities/senod/store", json=self.get("/studies")).raise_for_status()


@contextmanager
def orthanc_in(folder):
    """Both of its ports answer this machine only."""
    http_port, dicom_port = free_port(), free_port()
    config = {
        "StorageDirectory": str(folder / "orthanc"),
        "IndexDirectory": str(folder / "orthanc"),
        "HttpPort": http_port,
        "DicomPort": dicom_port,
        "RemoteAccessAllowed": False,
        "DicomAlwaysAllowStore": False,
        "DicomAlwaysAllowEcho": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {"senod": ["SENOD", HOST, free_port()]},
        "Plugins": [],
    }
    (folder / "orthanc.json").write_text(json.dumps(config))
    command = [program("Orthanc"), str(folder / "orthanc.json")]
    with (folder / "orthanc.log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            until(lambda: is_listening(http_port) and is_listening(dicom_port))
            with httpx.Client(base_url=f"http://{HOST}:{http_port}", trust_env=False, timeout=120) as http:
                yield Orthanc(http, dicom_port)
        finally:
            process.kill()
