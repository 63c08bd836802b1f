"""A loopback server that takes Pyroscope's push requests, and decodes them by field number.

The numbers are those of Pyroscope's push/v1/push.proto and types/v1/types.proto, and of pprof's
profile.proto. Nothing is shared with the encoder, so the two cannot agree on a mistake.
"""

import gzip
import uuid
from collections import defaultdict

from support.servers import Server

PUSH_PATH = "/push.v1.PusherService/Push"
MOST_SERIES = 5000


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
        assert tag & 7 in (0, 1, 2)
        if tag & 7 == 1:
            value, at = int.from_bytes(data[at : at + 8], "little"), at + 8
        else:
            value, at = varint(data, at)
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
        self.sent_id, self.id = last(sample, 2).decode(), uuid.uuid4()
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


def profiles_in(body):
    found = []
    for series in map(fields, fields(body)[1]):
        pairs = [(last(row, 1).decode(), last(row, 2).decode()) for row in map(fields, series[1])]
        labels = dict(pairs)
        assert len(labels) == len(pairs), "Pyroscope refuses a label that is given twice"
        found += [Pushed(labels, fields(sample)) for sample in series[2]]
    return found


class Pyroscope(Server):
    """Stores profiles as the real server does.

    It keeps one for each set of labels and time, whatever its id. It judges each series apart, and
    answers 429, for good, if one is of a service in `over_quota` or would be beyond MOST_SERIES.
    """

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.stored = {}
        self.over_quota = set()

    def take(self, body):
        status = 200
        for profile in profiles_in(body):
            series = frozenset(profile.labels.items())
            known = {labels for labels, _ in self.stored} | {series}
            if profile.labels["service_name"] in self.over_quota or len(known) > MOST_SERIES:
                status = 429
            else:
                self.stored.setdefault((series, profile.start_ns // 10**6), profile)
        return status

    @property
    def accepted(self):
        return list(self.stored.values())
