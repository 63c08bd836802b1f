"""Cgroups of the test's own, below the one that it runs in, and removed afterwards."""

import contextlib
import os
import secrets
import signal
from pathlib import Path

import pytest

from support import wait_until


def hierarchies(*more):
    """The directory and the path of our own cgroup, by v1 controller, and under "" for v2.

    The v1 controllers are those that count CPU time, and any more that are named.
    """
    paths = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), path)
    found = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        _, _, _, top, mount, *_, kind, _, options = line.split(" ")
        for name in {"cgroup2": [""], "cgroup": options.split(",")}.get(kind, []):
            if name in ("", "cpu", "cpuacct", *more) and Path(paths[name]).is_relative_to(top):
                found[name] = (Path(mount) / Path(paths[name]).relative_to(top), Path(paths[name]))
    return found


class Cgroup:
    """One name in each of the hierarchies that count CPU time."""

    def __init__(self, places):
        self.places = places
        self.directories = sorted({directory for directory, _ in places.values()})
        self.paths = {str(path) for _, path in places.values()}

    def named(self, name):
        return Cgroup({key: (at / name, path / name) for key, (at, path) in self.places.items()})

    def child(self, name):
        child = self.named(name)
        for directory in child.directories:
            directory.mkdir(parents=True)
        return child

    def only(self, controller):
        return Cgroup({controller: self.places[controller]})

    def add(self, pid):
        for directory in self.directories:
            (directory / "cgroup.procs").write_text(str(pid))

    def command(self, *words):
        """The command line that runs `words` in this cgroup."""
        joins = "".join(f"echo 0 > '{at}/cgroup.procs' && " for at in self.directories)
        return ["sh", "-c", joins + 'exec "$@"', "sh", *words]

    def cpu_seconds(self):
        """By the kernel's accounting."""
        if "cpuacct" in self.places:
            return int((self.places["cpuacct"][0] / "cpuacct.usage").read_text()) / 1e9
        words = (self.places[""][0] / "cpu.stat").read_text().split()
        return int(words[words.index("usage_usec") + 1]) / 1e6

    def limit(self, share):
        """Gives it this share of one CPU."""
        quota = int(share * 100_000)
        if "cpu" in self.places:
            (self.places["cpu"][0] / "cpu.cfs_quota_us").write_text(str(quota))
        else:
            directory = self.places[""][0]
            (directory.parent / "cgroup.subtree_control").write_text("+cpu")
            (directory / "cpu.max").write_text(f"{quota} 100000")

    def limit_memory(self, size):
        """With no swap. Under v1, this needs a cgroup from `own_cgroup("memory")`."""
        if "memory" in self.places:
            directory = self.places["memory"][0]
            limits = {"memory.limit_in_bytes": int(size), "memory.swappiness": 0}
        else:
            directory = self.places[""][0]
            (directory.parent / "cgroup.subtree_control").write_text("+memory")
            limits = {"memory.max": int(size), "memory.swap.max": 0}
        for name, value in limits.items():
            (directory / name).write_text(str(value))

    def limit_disk(self, device, requests_per_s):
        """Under v1, this needs a cgroup from `own_cgroup("blkio")`."""
        number = f"{os.major(device.stat().st_rdev)}:{os.minor(device.stat().st_rdev)}"
        if "blkio" in self.places:
            for way in ("read", "write"):
                file = self.places["blkio"][0] / f"blkio.throttle.{way}_iops_device"
                file.write_text(f"{number} {requests_per_s}")
        else:
            directory = self.places[""][0]
            if "io" not in (directory.parent / "cgroup.controllers").read_text().split():
                pytest.skip("the io controller is not enabled for our cgroup")
            (directory.parent / "cgroup.subtree_control").write_text("+io")
            limits = f"riops={requests_per_s} wiops={requests_per_s}"
            (directory / "io.max").write_text(f"{number} {limits}")

    def throttled_seconds(self):
        directory, _ = self.places.get("cpu") or self.places[""]
        fields = dict(line.split() for line in (directory / "cpu.stat").read_text().splitlines())
        return (
            int(fields.get("throttled_time", 0)) / 1e9 + int(fields.get("throttled_usec", 0)) / 1e6
        )


def remove(directory):
    """Only what the test started can be in there."""
    for pid in (directory / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            if int(pid) > 0:
                os.kill(int(pid), signal.SIGKILL)
    with contextlib.suppress(OSError):
        directory.rmdir()
    return not directory.exists()


def nursery(*more):
    """Where new cgroups go."""
    places = hierarchies(*more)
    # Under v2, a cgroup that holds processes, as ours does, cannot give controllers to children.
    if "cpu" not in places and places[""][1] != Path("/"):
        places[""] = (places[""][0].parent, places[""][1].parent)
    return places


@contextlib.contextmanager
def own_cgroup(*more):
    top = Cgroup(nursery(*more)).child(f"jitline-test-{secrets.token_hex(4)}")
    try:
        yield top
    finally:
        for root in top.directories:
            for directory, _, _ in os.walk(root, topdown=False):
                wait_until(lambda at=Path(directory): remove(at), f"{directory} is empty")
