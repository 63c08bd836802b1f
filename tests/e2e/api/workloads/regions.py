"""Profiles blocks of itself through the Python API, and prints what it found as JSON."""

import json
import threading
import time

import numpy as np
from numba import njit

import jitline


@njit
def early(values):
    total = 0.0
    for value in values:
        total = (total + value) / 1.5  # @early
    return total


def spend(function, seconds):
    values = np.ones(100_000)
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        function(values)
    return time.thread_time() - start


def seconds_by_function(profile):
    return {function.name: function.total_s for function in profile.functions}


def in_thread(found):
    with jitline.profile(recover_lines=False) as inner:
        found["spent"] = spend(np.sort, 0.4)
    found["thread"] = seconds_by_function(inner)


found = {}
early(np.ones(1))
spend(early, 0.5)  # before the region, and compiled without line tables
with jitline.profile() as region:
    spend(early, 0.5)
spend(early, 0.2)
found["hottest"] = region.lines[0].source
found["seconds"] = seconds_by_function(region)
found["commands"] = [process["command"] for process in region.data["processes"]]
found["report"] = region.report("lines", function="*.early")
region.save("saved.jitline")
found["loaded"] = jitline.load("saved.jitline").lines == region.lines

try:
    with jitline.profile(recover_lines=False) as failed:
        thread = threading.Thread(target=in_thread, args=(found,))
        thread.start()
        thread.join()
        raise KeyError("mine")
except KeyError as error:
    found["raised"] = error.args[0]
found["despite"] = seconds_by_function(failed)

try:
    jitline.load(__file__)
except jitline.Error as error:
    found["error"] = str(error)
print(json.dumps(found))
