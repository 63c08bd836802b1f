"""A loopback server that keeps the requests that it is sent, for the protocols to build on."""

import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic

from support import execute


def make_certificate(path):
    """A key and its self-signed certificate for 127.0.0.1, in one file."""
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj"
    flags = [f"/CN={path.stem}", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path]
    public = execute("openssl", *request.split(), *flags).stdout
    path.write_text(path.read_text() + public)
    return path


@dataclass
class Request:
    time: float
    path: str
    headers: dict
    body: bytes
    status: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        assert len(body) == size
        status, headers, *reply = self.server.answer
        reply = b"".join(reply)
        if status == 200:
            status = self.server.take(body)
        request = Request(monotonic(), self.path, dict(self.headers), body, status)
        self.server.requests.append(request)
        self.server.responsive.wait()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Holds its port from the start, but is down outside its `with` block.

    Set `answer` to a status, headers and perhaps a body, or clear `responsive` to make it hang.
    With `client`, it demands that certificate.
    """

    def __init__(self, certificate=None, client=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = (200, {})
        self.responsive = threading.Event()
        self.responsive.set()

    def take(self, body):
        """Stores a request, and gives the status for it."""
        return 200

    def __enter__(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.responsive.set()
        self.shutdown()
        self.server_close()

    def server_bind(self):
        """Without HTTPServer's look-up of the host's name."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request, address):
        """Agents are killed in the middle of requests."""
