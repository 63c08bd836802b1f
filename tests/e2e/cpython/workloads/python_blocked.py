"""Two threads that stay blocked, each on a line of its own."""

import sys
import threading
import time


def sleeps():
    time.sleep(1000)  # @sleep


def reads():
    sys.stdin.readline()  # @read


threading.Thread(target=sleeps, daemon=True).start()
print("ready", flush=True)
reads()
