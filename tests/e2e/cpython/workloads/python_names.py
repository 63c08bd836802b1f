"""Threads that come by their names in every way. It prints the true ones, and waits for a line."""

import _thread
import json
import os
import sys
import threading
import time

truth, never = {}, threading.Event()
all_named = threading.Semaphore(0)


def park(name=None):
    if name:
        threading.current_thread().name = name
    truth[threading.get_native_id()] = threading.current_thread().name
    all_named.release()
    never.wait()


def foreign():
    threading.current_thread()  # which lists it as a dummy
    truth[threading.get_native_id()] = None
    all_named.release()
    never.wait()


class Slotted(threading.Thread):
    __slots__ = ("extra",)


class Crowded(threading.Thread):
    """It has more attributes than a class shares, and its name comes last."""

    def __init__(self, **arguments):
        for number in range(40):
            setattr(self, f"field_{number}", number)
        super().__init__(**arguments)


def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def brief():
    truth[threading.get_native_id()] = threading.current_thread().name
    spend(0.005)
    time.sleep(0.03)


def parked():
    threads = [
        threading.Thread(target=park, daemon=True),
        threading.Thread(target=park, daemon=True, name="a name longer than the kernel's: żółć 🙂"),
        threading.Thread(target=park, daemon=True, name="before", args=["after"]),
        threading.Thread(target=park, daemon=True, name="opened"),
        Slotted(target=park, daemon=True, name="slotted"),
        Crowded(target=park, daemon=True, name="crowded"),
    ]
    vars(threads[3])  # which gives it a real dictionary
    for thread in threads:
        thread.start()
    _thread.start_new_thread(foreign, ())
    for _ in range(len(threads) + 1):
        all_named.acquire()
    truth[os.getpid()] = "MainThread"
    print("ready", json.dumps(truth), sep="\n", flush=True)
    sys.stdin.readline()


def one_after_another():
    """Each gets the memory of the one before."""
    for number in range(30):
        thread = threading.Thread(target=brief, name=f"brief-{number}")
        thread.start()
        thread.join()
    print(json.dumps(truth))


def renamed():
    for name, seconds in [("first", 0.3), ("second", 2.2)]:
        threading.current_thread().name = name
        spend(0.05)
        time.sleep(seconds)


def fork():
    threading.current_thread().name = "forker"
    if os.fork() == 0:
        spend(0.05)
        time.sleep(0.5)
        print(json.dumps({os.getpid(): threading.current_thread().name}), flush=True)
        os._exit(0)
    os.wait()


def forked():
    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()


globals()[sys.argv[1]]()
