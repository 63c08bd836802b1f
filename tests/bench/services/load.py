"""load.py RATE: asks each web service, and Redis, this many times a second. It never catches up."""

import http.client
import random
import socket
import sys
import time

PATHS = ["/page.html", "/java", "/node", "/go", "/numba"]


def main():
    period = 1 / float(sys.argv[1])
    web = http.client.HTTPConnection("127.0.0.1", 8000)
    redis = socket.create_connection(("127.0.0.1", 6379))
    answers = redis.makefile("rb")
    print("ready", flush=True)
    while True:
        start = time.monotonic()
        for path in PATHS:
            web.request("GET", path, headers={"Accept-Encoding": "gzip"})
            with web.getresponse() as response:
                assert response.read() and response.status == 200, path
        keys = random.sample(range(10_000), 100)
        redis.sendall(b"".join(b"ZINCRBY board 1 %d\r\nINCR n%d\r\n" % (n, n) for n in keys))
        for _ in range(3 * len(keys)):
            answers.readline()
        time.sleep(max(0, start + period - time.monotonic()))


main()
