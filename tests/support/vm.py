"""Debian's 6.1 kernel under QEMU, with this machine's files as its read-only root, and no network.

with booted(directory) as machine:
    job = machine.run("jitline record -a -d 1; cp profile.jitline $JOB")
"""

import contextlib
import select
import shutil
import tempfile
from pathlib import Path

from support import JITLINE, Process, Profile

IMAGES = JITLINE.parent / "vm"
# Emulation is some 20 times slower, and the machine may be loaded too.
PATIENCE_S = 1800


class Job:
    """A script that has ended, and the directory that it saw as $JOB."""

    def __init__(self, directory):
        self.stdout, self.stderr = ((directory / name).read_text() for name in ("out", "err"))
        self.profile = Profile(directory / "profile.jitline")


class Machine:
    def __init__(self, qemu, shared):
        self.qemu, self.shared = qemu, shared

    @property
    def console(self):
        return (self.shared / "console").read_text(errors="replace")

    def read_line(self):
        assert select.select([self.qemu.stdout], [], [], PATIENCE_S)[0], f"it hangs: {self.console}"
        line = self.qemu.stdout.readline().decode()
        assert line, f"the machine stopped: {self.qemu.finish().stderr}{self.console}"
        return line.strip()

    def run(self, script, status=0):
        """Runs a shell script as root, in a new directory. What it copies to $JOB is kept."""
        directory = Path(tempfile.mkdtemp(dir=self.shared))
        inside = f"/run/shared/{directory.name}"
        settings = f"JOB={inside} OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1"
        (directory / "script").write_text(f"export {settings} PATH=/run/bin:$PATH\n{script}")
        self.qemu.tell(inside)
        ended, job = int(self.read_line()), Job(directory)
        assert ended == status, f"{job.stdout}{job.stderr}{self.console}"
        return job


def _command(shared):
    # Without the processor's support, /dev/kvm may open and yet not run an ordinary kernel.
    kvm = (
        ["-accel", "kvm"] if {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()) else []
    )
    # With a thread per CPU, QEMU 7.2 at times spins for ever once the kernel patches its own code.
    emulator = ["-accel", "tcg,thread=single"]
    share = "local,security_model=none,multidevs=remap"
    return [
        *("qemu-system-x86_64", *kvm, *emulator, "-cpu", "Nehalem"),
        *("-smp", 2, "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", IMAGES / "vmlinuz", "-initrd", IMAGES / "initramfs.cpio"),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"),
        *("-virtfs", f"{share},mount_tag=root,path=/,readonly=on"),
        *("-virtfs", f"{share},mount_tag=shared,path={shared}"),
        *("-serial", f"file:{shared}/console", "-serial", "stdio"),
    ]


@contextlib.contextmanager
def booted(shared):
    """Yields a Machine with `jitline` on every user's PATH. It can write only to `shared`."""
    shutil.copy(JITLINE, shared / "jitline")
    with Process(_command(shared)) as qemu:
        machine = Machine(qemu, shared)
        assert machine.read_line() == "ready"
        machine.run("install -D /run/shared/jitline /run/bin/jitline")
        yield machine
