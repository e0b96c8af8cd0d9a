"""Redis, storescp and Orthanc, each started for one test."""

import json
import subprocess
from contextlib import contextmanager
from io import BytesIO

import httpx
from pydicom import dcmread

from support.needs import HOST, free_port, installed, is_listening, program, until

CREDENTIALS = {"username": "senod", "password": "Orthanc's p@ssword"}


class Redis:
    def __init__(self, folder, tls=None):
        self.port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://{HOST}:{self.port}/0"
        self._command = [program("redis-server"), "--bind", HOST, "--port", str(self.port), "--save", ""]
        if tls:
            self._command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self._command += ["--tls-cert-file", tls["certificate"], "--tls-key-file", tls["key"]]
        self._folder = folder

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=subprocess.DEVNULL)
        until(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


class StoreScp:
    """DCMTK's receiver, which keeps each object that it is offered in a file of its own."""

    def __init__(self, folder, *options):
        self.folder, self.port = folder, free_port()
        self.destination = {"name": "storescp", "ae_title": "STORESCP", "host": HOST, "port": self.port}
        self._command = [program("storescp"), "--unique-filenames", *options, str(self.port)]
        folder.mkdir()

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self.folder, stderr=subprocess.DEVNULL)
        until(lambda: is_listening(self.port))
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Orthanc:
    def __init__(self, http, port):
        self._http = http
        self.destination = {"name": "orthanc", "ae_title": "ORTHANC", "host": HOST, "port": port}
        self.web = {"name": "orthanc", "url": f"{http.base_url}/dicom-web", **CREDENTIALS}

    def upload(self, file):
        self._http.post("/instances", content=file.read_bytes()).raise_for_status()

    def keep(self, *datasets):
        for dataset in datasets:
            dataset.save_as(file := BytesIO(), enforce_file_format=True)
            self._http.post("/instances", content=file.getvalue()).raise_for_status()

    def know_senod_at(self, port):
        self.put("/modalities/senod", {"AET": "SENOD", "Host": HOST, "Port": port})

    def put(self, path, body):
        self._http.put(path, json=body).raise_for_status()

    def delete_everything(self):
        for study in self.get("/studies"):
            self._http.delete(f"/studies/{study}").raise_for_status()

    def post(self, path, body):
        return self._http.post(path, json=body).raise_for_status().json()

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
        self.know_senod_at(port)
        self._http.post("/modalities/senod/store", json=self.get("/studies")).raise_for_status()


@contextmanager
def orthanc_in(folder, *plugins, **options):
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
        "AuthenticationEnabled": True,
        "RegisteredUsers": {CREDENTIALS["username"]: CREDENTIALS["password"]},
        "Plugins": [str(installed(f"/usr/share/orthanc/plugins/lib{name}.so")) for name in plugins],
        **options,
    }
    (folder / "orthanc.json").write_text(json.dumps(config))
    login = CREDENTIALS["username"], CREDENTIALS["password"]
    command = [program("Orthanc"), str(folder / "orthanc.json")]
    with (folder / "orthanc.log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            until(lambda: is_listening(http_port) and is_listening(dicom_port))
            with httpx.Client(base_url=f"http://{HOST}:{http_port}", trust_env=False, timeout=120, auth=login) as http:
                yield Orthanc(http, dicom_port)
        finally:
            process.kill()
