"""A certificate authority of the tests' own, and a stranger's."""

import subprocess

from support.needs import program


class Certificates:
    def __init__(self, folder):
        self._folder = folder
        self.ca, self.other_ca = (self._issue(name)["certificate"] for name in ("ca", "other-ca"))
        self.server = self._issue("server", "ca", "IP:127.0.0.1")
        self.named_server = self._issue("named-server", "ca", "DNS:senod.example")
        self.client = self._issue("client", "ca", "DNS:client.example")
        self.short_lived = self._issue("short-lived", "ca", "IP:127.0.0.1", days=2)
        self.stranger = self._issue("stranger", "other-ca", "IP:127.0.0.1")

    def _issue(self, name, authority=None, subject=None, days=90):
        pair = {"certificate": str(self._folder / f"{name}.pem"), "key": str(self._folder / f"{name}.key")}
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        command += ["-out", pair["certificate"], "-keyout", pair["key"], "-days", str(days)]
        if authority:
            command += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key", "-addext", f"subjectAltName={subject}"]
            command += ["-addext", "basicConstraints=CA:FALSE"]
        else:
            command += ["-addext", "keyUsage=critical,keyCertSign"]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)
        return pair
