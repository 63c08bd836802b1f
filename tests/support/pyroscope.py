"""A loopback server that takes Pyroscope's push requests, and decodes them by field number.

The numbers are those of Pyroscope's push/v1/push.proto and types/v1/types.proto, and of pprof's
profile.proto. Nothing is shared with the encoder, so the two cannot agree on a mistake.
"""

import gzip
import ssl
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic

PUSH_PATH = "/push.v1.PusherService/Push"


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    """Each field number's values: numbers, or bytes."""
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            assert at + value <= len(data)
            value, at = data[at : at + value], at + value
        found[tag >> 3].append(value)
    return found


def numbers(values):
    """A repeated number, packed or not."""
    found = []
    for value in values:
        if isinstance(value, int):
            found.append(value)
            continue
        at = 0
        while at < len(value):
            number, at = varint(value, at)
            found.append(number)
    return found


def last(message, number):
    return message[number][-1] if message[number] else 0


class Pushed:
    """One pprof profile, with the labels of its series."""

    def __init__(self, labels, sample):
        self.labels = labels
        self.id = last(sample, 2).decode()
        self.raw = gzip.decompress(last(sample, 1))
        profile = fields(self.raw)
        strings = [text.decode() for text in profile[6]]

        def pair(data):
            return strings[last(fields(data), 1)], strings[last(fields(data), 2)]

        self.types = [pair(data) for data in profile[1]]
        self.period_type = pair(last(profile, 11))
        self.start_ns, self.length_ns = last(profile, 9), last(profile, 10)
        names = {last(row, 1): strings[last(row, 2)] for row in map(fields, profile[5])}
        locations = {
            last(row, 1): [names[last(fields(line), 1)] for line in row[4]]
            for row in map(fields, profile[4])
        }
        # Each is its functions, leaf first; its values; and its labels.
        self.samples = [
            (
                [name for location in numbers(row[1]) for name in locations[location]],
                numbers(row[2]),
                dict(map(pair, row[3])),
            )
            for row in map(fields, profile[2])
        ]

    def count(self, function=None):
        return sum(values[0] for stack, values, _ in self.samples if function in [None, *stack])


@dataclass
class Request:
    time: float
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def profiles(self):
        found = []
        for series in map(fields, fields(self.body)[1]):
            pairs = [
                (last(row, 1).decode(), last(row, 2).decode()) for row in map(fields, series[1])
            ]
            labels = dict(pairs)
            assert len(labels) == len(pairs), "Pyroscope refuses a label that is given twice"
            found += [Pushed(labels, fields(sample)) for sample in series[2]]
        return found


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = self.server.answer
        request = Request(monotonic(), self.path, dict(self.headers), body, status)
        self.server.requests.append(request)
        self.server.responsive.wait()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": 0}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Pyroscope(ThreadingHTTPServer):
    """Holds its port from the start, but is down outside its `with` block.

    Set `answer` to a status and headers, or clear `responsive` to make it hang.
    """

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = (200, {})
        self.responsive = threading.Event()
        self.responsive.set()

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

    @property
    def accepted(self):
        taken = [request for request in self.requests if request.status == 200]
        return [profile for request in taken for profile in request.profiles]
