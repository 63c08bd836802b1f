"""Real OCI containers, run by runc inside a test's PID namespace."""

import contextlib
import json
import os
import secrets
import signal
from pathlib import Path

from support import environment, family
from support.cgroups import Cgroup, nursery


def bind(source, destination=None, mode="ro"):
    place = str(destination or source)
    return {"source": str(source), "destination": place, "type": "bind", "options": ["rbind", mode]}


class Container:
    """Its image is the directory `files`, over which it has an overlay and the host's /usr."""

    def __init__(self, host, directory, name):
        self.host = host
        self.name = f"jitline-test-{name}-{secrets.token_hex(4)}"
        self.bundle = Path(directory) / name
        self.files = self.bundle / "image"
        for part in "image/app", "image/tmp", "work", "rootfs":
            (self.bundle / part).mkdir(parents=True)
        (self.files / "tmp").chmod(0o1777)
        self.config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {"cwd": "/app", "user": {"uid": 0, "gid": 0}},
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                {"destination": "/dev/shm", "type": "tmpfs", "source": "shm"},
                {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
            ],
            "linux": {"namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "cgroup")]},
        }
        for path in map(Path, ("/usr", "/etc", "/bin", "/lib", "/lib64")):
            if path.is_symlink():
                (self.files / path.name).symlink_to(path.readlink())
            elif path.exists():
                self.config["mounts"].append(bind(path))
        # Given no path, runc puts it beside the test's other cgroups, and removes it again.
        self.cgroup = Cgroup(nursery()).named(self.name)

    def run_as(self, user):
        self.config["process"]["user"] = {"uid": user, "gid": user}

    def share_pids(self):
        self.config["linux"]["namespaces"].remove({"type": "pid"})

    def grant(self, names):
        sets = ("bounding", "effective", "permitted")
        self.config["process"]["capabilities"] = {
            kind: [f"CAP_{n}" for n in names] for kind in sets
        }

    @contextlib.contextmanager
    def running(self, *words):
        """Yields runc's process, whose streams are the container's."""
        settings = environment(PATH="/usr/bin:/bin", HOME="/tmp", TMPDIR="/tmp")
        kept = ("PATH", "HOME", "TMPDIR", "OPENBLAS_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
        self.config["process"]["args"] = [str(word) for word in words]
        self.config["process"]["env"] = [f"{name}={settings[name]}" for name in kept]
        (self.bundle / "config.json").write_text(json.dumps(self.config))
        # The layers are in memory, as one overlay cannot be built on another.
        script = """mount -t tmpfs none work && cp -a image work && cd work && mkdir up scratch &&
            mount -t overlay none -o lowerdir=image,upperdir=up,workdir=scratch ../rootfs
            """
        self.host.execute("sh", "-c", script, cwd=self.bundle)
        try:
            with self.host.start(
                "runc", "run", "--no-new-keyring", self.name, cwd=self.bundle
            ) as runc:
                self.runc = runc
                yield runc
        finally:
            self.host.execute("runc", "delete", "--force", self.name, status=None)

    def pause(self):
        os.kill(self.outer_pid, signal.SIGSTOP)

    def resume(self):
        os.kill(self.outer_pid, signal.SIGCONT)

    @property
    def outer_pid(self):
        """Of its first process, as the test sees it."""
        return family(self.runc.outer_pid)[1]


def keep_runtime_state_private(host):
    host.execute("mount", "-t", "tmpfs", "none", "/run")
