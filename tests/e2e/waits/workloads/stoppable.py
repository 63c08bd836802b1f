"""One thread computes, one waits for a lock for good, and one waits for it with a timeout."""

import threading

lock = threading.Lock()
lock.acquire()


def wait_for_good():
    lock.acquire()  # @untimed


def wait_a_while():
    lock.acquire(timeout=600)  # @timed


def compute():
    print("ready", flush=True)
    return any(n < 0 for n in range(10**12))  # @compute


for work in (wait_for_good, wait_a_while):
    threading.Thread(target=work, daemon=True).start()
compute()
