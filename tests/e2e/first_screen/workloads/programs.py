"""Small programs whose bound is known, chosen by name."""

import hashlib
import random
import sys
import threading
import time


def await_a_timer():
    import asyncio

    async def main():
        time.sleep(0.2)  # @sleep
        await asyncio.sleep(1.5)

    asyncio.run(main())  # @loop


def idle_in_gevent():
    import gevent

    gevent.sleep(1.5)


def sort_once():
    numbers = [random.random() for _ in range(1_000_000)]
    print("ready", flush=True)
    while True:
        sorted(numbers)  # @sorted


def deadlock():
    first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def load():
        with first:
            both.wait()
            with second:  # @loader
                pass

    def write():
        with second:
            both.wait()
            with first:  # @writer
                pass

    threads = [
        threading.Thread(target=load, name="loader"),
        threading.Thread(target=write, name="writer"),
    ]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    for thread in threads:
        thread.join()


def work_in_bursts():
    """Two threads work together and sleep together, many times a second."""
    data, both = bytes(4_000_000), threading.Barrier(2)

    def work():
        while True:
            hashlib.md5(data)
            both.wait()
            time.sleep(0.05)  # @burst

    threading.Thread(target=work).start()
    print("ready", flush=True)
    work()


globals()[sys.argv[1]]()
