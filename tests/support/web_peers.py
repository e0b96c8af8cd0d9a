"""An HTTP peer whose answers a test chooses: a DICOMweb PACS, a token server or a webhook."""

import json
import ssl
import threading
from dataclasses import dataclass
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

from pydicom import dcmread

from support.needs import HOST, free_port

HANG = "hang"


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes

    @property
    def files(self):
        """The parts of a multipart body, as Python's own mail parser reads them."""
        message = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + self.body)
        return [part.get_payload(decode=True) for part in message.get_payload()]


def listing(uid, *, failure=None, warning=None):
    """Return the answer of STOW-RS that lists one instance."""
    item = {"00081155": {"vr": "UI", "Value": [uid]}}
    item |= {tag: {"vr": "US", "Value": [code]} for tag, code in (("00081197", failure), ("00081196", warning)) if code}
    return {"00081198" if failure else "00081199": {"vr": "SQ", "Value": [item]}}


def store(request):
    """Answer a STOW-RS request with success."""
    return 200, listing(dcmread(BytesIO(request.files[0]), stop_before_pixels=True).SOPInstanceUID)


class WebPeer:
    """Gives the `answers` in turn, then what `answer(request)` returns: a status, a body, and perhaps headers."""

    def __init__(self, answer=store, *, answers=(), tls=None, client_ca=None):
        self.port, self.requests, self.answers, self.answer = free_port(), [], list(answers), answer
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self._tls, self._client_ca, self._server = tls, client_ca, None

    def start(self):
        peer, stopped = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
                if len(body) < length:
                    return
                peer.requests.append(request := Request(self.command, self.path, self.headers, body))
                answer = peer.answers.pop(0) if peer.answers else peer.answer(request)
                if answer == HANG:
                    stopped.wait()
                    return
                status, content, headers = (*answer, {})[:3]
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_HEAD = serve  # noqa: N815

            def log_message(self, *_):
                pass

        self._stopped, self._server = stopped, ThreadingHTTPServer((HOST, self.port), Handler)
        self._server.handle_error = lambda *_: None
        if self._tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._tls["certificate"], self._tls["key"])
            if self._client_ca:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(self._client_ca)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        if server := self._server:
            self._server = None
            self._stopped.set()
            server.shutdown()
            server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
