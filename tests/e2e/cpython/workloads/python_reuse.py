"""Makes, runs and frees functions in turn, so that each gets the addresses of the one before.

Each calls a function that stays, whose name says which of them must be its caller.
"""

import time
import types


def work():
    end = time.thread_time() + 0.004
    while time.thread_time() < end:
        sum(range(1000))


def under_left():
    work()


def under_wide():
    work()


def template(callee):
    callee()


FIELD = "co_qualname" if hasattr(template.__code__, "co_qualname") else "co_name"


def run(name, callee):
    code = template.__code__.replace(**{FIELD: f"made_{name}"})
    types.FunctionType(code, globals())(callee)
    return id(code)


left, wide = set(), set()
for _ in range(60):
    left.add(run("left", under_left))
    wide.add(run("wide", under_wide))
print(len(left & wide))
