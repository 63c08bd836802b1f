"""The script that embedding.c runs."""

import time


def own_work():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sum(range(20000))  # @own


def call_back():
    globals()["callback"]()


own_work()
call_back()
