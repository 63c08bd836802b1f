"""Works at the end of each shape of Python stack, and prints what `traceback` says of it."""

import asyncio
import hashlib
import json
import sys
import threading
import time
import traceback

SECONDS = 0.15
BLOCK = bytes(1 << 20)
tracebacks = {}


def add_up():
    return sum(range(20000))


def without_gil():
    return hashlib.sha256(BLOCK).digest()


def work(step=add_up):
    """Files its caller's stack under its caller's name."""
    stack = [
        (frame.f_globals["__name__"], getattr(frame.f_code, "co_qualname", None), summary)
        for frame, _ in reversed(list(traceback.walk_stack(sys._getframe(1))))
        for summary in traceback.extract_stack(frame, limit=1)
    ]
    frames = [(f"{module}.{name or at.name}", at.filename, at.lineno) for module, name, at in stack]
    tracebacks[frames[-1][0]] = frames
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        step()


def plain():
    work()


def recursive(depth):
    if depth:
        return recursive(depth - 1)
    return at_the_bottom()


def at_the_bottom():
    work()


def generator():
    yield 1
    work()
    yield 2


def through_generator():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    work()


async def awaits():
    await coroutine()


def sort_key(item):
    work()


def without_the_gil():
    work(without_gil)


def in_last_thread():
    work()


def größe_測定():
    work()


class Shape:
    def __init__(self):
        work()

    @property
    def area(self):
        def inner():
            work()

        return inner()


def in_handler():
    try:
        raise ValueError
    except ValueError:
        work(
            add_up,
        )


def in_thread(function, idle=0):
    """The threads that start later come first in the interpreter's list."""
    go, done = threading.Event(), threading.Event()

    def begin():
        go.wait()
        function()

    threads = [threading.Thread(target=begin)]
    threads += [threading.Thread(target=done.wait) for _ in range(idle)]
    for thread in threads:
        thread.start()
    go.set()
    threads[0].join()
    done.set()


def main():
    plain()
    recursive(40)
    list(through_generator())
    asyncio.run(awaits())
    sorted([1], key=sort_key)
    größe_測定()
    assert Shape().area is None
    in_handler()
    in_thread(without_the_gil)
    in_thread(in_last_thread, idle=20)


print("ready", flush=True)
sys.stdin.readline()
main()
print(json.dumps(tracebacks), flush=True)
sys.stdin.readline()
