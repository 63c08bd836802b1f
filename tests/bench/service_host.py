"""A host like an operator's: seven services under a steady load, each in a cgroup of its own.

They run in a PID namespace, and in a network namespace that has only its own loopback.
"""

import contextlib
import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

from support import PYPI_PYTHON, ROOT, execute, tool, wait_until
from support.cgroups import own_cgroup
from support.namespaces import pid_namespace

SOURCES = Path(__file__).parent / "services"
GO = os.environ.get("JITLINE_TEST_GO", ROOT / "build/go/bin/go")
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))
PACKAGES = {
    "/usr/sbin/nginx": "nginx-light",
    "redis-server": "redis-server",
    POSTGRES / "initdb": "postgresql",
    "javac": "default-jdk-headless",
    "node": "nodejs",
    GO: "golang-go",
}
PORTS = [8000, 8001, 8002, 8003, 8004, 6379, 5432]
UNPRIVILEGED = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
DATABASE = ["--host=127.0.0.1", "--username=bench", "postgres"]
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def leave_the_network():
    """This process and what it starts then reach nothing but each other."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        sys.exit("Cannot make a network namespace. Run this as root.")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def prepare(home):
    """Returns each service's command, which is to run in `home`."""
    shutil.copytree(SOURCES, home)
    home.chmod(0o777)
    (home / "page.html").write_text("".join(f"<li>item {n * n}</li>\n" for n in range(2000)))
    execute(GO, "build", "catalog.go", cwd=home, env={"CGO_ENABLED": 0, "GOTOOLCHAIN": "local"})
    execute(tool("javac"), "Words.java", cwd=home)
    execute(*UNPRIVILEGED, POSTGRES / "initdb", "--no-sync", "-U", "bench", "data", cwd=home)
    return {
        "nginx": ["/usr/sbin/nginx", "-p", home, "-c", "nginx.conf", "-e", "error.log"],
        "redis": [tool("redis-server"), "--bind", "127.0.0.1", "--save", ""],
        "postgres": [*UNPRIVILEGED, POSTGRES / "postgres", "-D", "data", "-F", "-k", home],
        "java": [tool("java"), "-Xmx128m", "-XX:-UsePerfData", "Words"],
        "node": [tool("node"), "orders.js"],
        "go": [home / "catalog"],
        "numba": [PYPI_PYTHON, "nearest.py"],
    }


@contextlib.contextmanager
def service_host(scratch, rate):
    """Yields the Namespace once every service is asked `rate` times a second."""
    if missing := [package for name, package in PACKAGES.items() if not shutil.which(tool(name))]:
        sys.exit(f"This benchmark needs more programs: apt-get install {' '.join(missing)}")
    leave_the_network()
    scratch.chmod(0o755)
    home = scratch / "services"
    commands = prepare(home)
    with own_cgroup() as top, pid_namespace() as host, contextlib.ExitStack() as stack:
        running = []

        def start(name, *command, stdout=subprocess.DEVNULL):
            process = host.start(
                *top.child(f"{name}.service").command(*command), cwd=home, stdout=stdout
            )
            running.append(stack.enter_context(process))
            return process

        def check():
            for process in running:
                assert process.poll() is None, process.finish()
            return True

        for name, command in commands.items():
            start(name, *command)
        wait_until(lambda: check() and all(map(is_listening, PORTS)), "the services listen")
        setup = [POSTGRES / "pgbench", "--initialize", *DATABASE]
        wait_until(lambda: host.execute(*setup, status=None).returncode == 0, "PostgreSQL is up")
        start("pgbench", POSTGRES / "pgbench", f"--rate={2 * rate}", "--time=999999", *DATABASE)
        start("load", PYPI_PYTHON, "load.py", rate, stdout=subprocess.PIPE).read_line()
        yield host
        check()
