"""Two receivers of OTLP: the collector's own, and a mock that answers as a test says."""

import contextlib
import gzip
import json
import os
import socket
import threading
from dataclasses import dataclass

from support import ROOT, started
from support.pyroscope import fields, last, numbers
from support.servers import Server

OTLP_PATH = "/v1development/profiles"


def message(*parts):
    """Protobuf from pairs of a field number and a small number or some bytes."""
    return b"".join(
        bytes([field << 3, value]) if isinstance(value, int)
        else bytes([field << 3 | 2, len(value)]) + value
        for field, value in parts
    )  # fmt: skip


def resources_in(body):
    """Each resource's attributes, and its count of CPU samples."""
    request = fields(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
    strings = fields(last(request, 2))[5]
    for resource in map(fields, request[1]):
        pairs = map(fields, fields(last(resource, 1))[1])
        attributes = [(last(it, 1).decode(), last(fields(last(it, 2)), 1).decode()) for it in pairs]
        assert len(dict(attributes)) == len(attributes)
        count = sum(
            sum(numbers(fields(sample)[4]))
            for profile in map(fields, fields(last(resource, 2))[2])
            if strings[last(fields(last(profile, 1)), 1)] == b"samples"
            for sample in profile[2]
        )
        yield dict(attributes), count


class MockCollector(Server):
    @property
    def resources(self):
        bodies = dict.fromkeys(request.body for request in self.requests if request.status == 200)
        return [resource for body in bodies for resource in resources_in(body)]

    def count(self, program):
        return sum(n for it, n in self.resources if it["process.executable.name"] == program)


@dataclass
class Frame:
    function: str
    file: str
    line: int
    type: str
    address: int
    mapping: dict
    mapping_attributes: dict


@dataclass
class Sample:
    resource: dict
    profile: dict
    measure: tuple
    frames: list  # leaf first
    attributes: dict
    value: int


def samples_in(request):
    """Of a request in OTLP's JSON, which leaves out whatever is zero."""
    tables = request["dictionary"]
    for name, table in tables.items():
        assert len({json.dumps(entry) for entry in table}) == len(table), f"{name} has a repeat"

    def entry(table, holder, key):
        return tables[table][holder.get(key, 0)]

    def text(holder, name):
        return entry("stringTable", holder, f"{name}Strindex")

    def value(pair):
        found = pair["value"]
        return found.get("stringValue") or text(found, "stringValue")

    def attributes(holder):
        pairs = [tables["attributeTable"][place] for place in holder.get("attributeIndices", [])]
        return {text(pair, "key"): value(pair) for pair in pairs}

    def frames(sample):
        for place in entry("stackTable", sample, "stackIndex")["locationIndices"]:
            location = tables["locationTable"][place]
            mapping = entry("mappingTable", location, "mappingIndex")
            for line in location["lines"]:
                function = entry("functionTable", line, "functionIndex")
                yield Frame(
                    text(function, "name"),
                    text(function, "filename"),
                    int(line.get("line", 0)),
                    attributes(location)["profile.frame.type"],
                    int(location.get("address", 0)),
                    mapping | {"file": text(mapping, "filename")},
                    attributes(mapping),
                )

    for resource in request["resourceProfiles"]:
        pairs = resource["resource"]["attributes"]
        named = {pair.get("key") or text(pair, "key"): value(pair) for pair in pairs}
        for profile in (it for scope in resource["scopeProfiles"] for it in scope["profiles"]):
            measure = text(profile["sampleType"], "type"), text(profile["sampleType"], "unit")
            for sample in profile["samples"]:
                total = sum(map(int, sample["values"]))
                yield Sample(named, profile, measure, [*frames(sample)], attributes(sample), total)


class RealCollector:
    def __init__(self, url):
        self.url, self.lines = url, []

    @property
    def samples(self):
        """A request whose answer the agent did not live to see is sent again."""
        requests = map(json.loads, dict.fromkeys(self.lines))
        return [sample for request in requests for sample in samples_in(request)]


@contextlib.contextmanager
def real_collector():
    """Runs otlp_receiver/. Its samples are all there once the block has ended."""
    program = os.environ.get("JITLINE_TEST_RECEIVER", ROOT / "build/otlp_receiver/receiver")
    with socket.socket() as probe:
        # Keeps the port from others, and still lets the receiver listen on it.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
        with started(program, address) as process:
            collector = RealCollector(f"http://{address}")

            def listen():
                with open(process.stdout.fileno(), closefd=False) as output:
                    collector.lines.extend(output)

            listener = threading.Thread(target=listen, daemon=True)
            listener.start()
            yield collector
            process.stdin.close()
            listener.join()
            assert process.wait() == 0, process.stderr.read()
