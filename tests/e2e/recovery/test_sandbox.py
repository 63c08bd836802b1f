"""Each guard of line recovery's sandbox, tried on files, servers and processes made here.

Where a guard forbids something, the test shows that the same code can do it outside.
"""

import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import socket
import stat
import tempfile
import textwrap
from pathlib import Path

import pytest
from support import (
    DEBIAN_PYTHON,
    JITLINE,
    cpu_seconds,
    execute,
    family,
    has_ended,
    started,
    wait_until,
)

DRIVER = JITLINE.parent / "tests/e2e/recovery/workloads/sandboxed"
REFUSED = 125
WAIT = "print('ready', flush=True); input()"
AS_USER = ("setpriv", "--reuid=61001", "--regid=61002", "--groups=61003")

PRELUDE = """
import ctypes, errno, json, os, socket, sys

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"

def libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)

def status(name):
    return next(l.split()[1:] for l in open("/proc/self/status") if l.startswith(name + ":"))
"""


def program(expression, setup=""):
    return f"{PRELUDE}\n{textwrap.dedent(setup)}\nprint(json.dumps({expression}))"


def inside(target, expression, setup="", flags=(), **options):
    """The value of an expression in a helper. `target` is a process or a pid."""
    pid = getattr(target, "pid", target)
    command = (DRIVER, *flags, pid, "-c", program(expression, setup))
    return json.loads(execute(*command, **options).stdout)


def outside(expression):
    return json.loads(execute(DEBIAN_PYTHON, "-c", program(expression)).stdout)


def refusal(target, code="pass", flags=(), wrapper=()):
    return execute(*wrapper, DRIVER, *flags, target.pid, "-c", code, status=REFUSED).stderr


def with_mounts(script, *flags):
    """A command prefix that runs a shell script in a private mount namespace first."""
    return ("unshare", "--mount", *flags, "sh", "-ec", f'{script}\nexec "$@"', "sh")


@contextlib.contextmanager
def waiting_helper(target, code=WAIT, flags=()):
    """Yields the driver, then the pids of the broker, the keeper and the helper."""
    with started(DRIVER, *flags, target.pid, "-c", code) as driver:
        yield driver, *family(driver.pid)[1:]


@pytest.fixture
def shared():
    """A directory that any user can enter, which pytest's are not."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture(scope="module")
def target():
    """Root's, so that no file permission does a guard's work."""
    with started(DEBIAN_PYTHON, "-c", WAIT) as process:
        yield process


def test_numba_compiles_and_starts_threads_in_it(python):
    setup = "import numba, numpy; add = numba.njit(parallel=True)(lambda x: (x + 1).sum())"
    with started(python, "-c", WAIT) as target:
        assert inside(target, "add(numpy.ones(9))", setup, flags=("-i", python)) == 18


def test_helper_has_the_targets_environment_and_directory(tmp_path):
    given = {"KEPT": "a b", "CHANGED": "1", "REMOVED": "1"}
    names = "('KEPT', 'CHANGED', 'REMOVED', 'OURS')"
    with started(DEBIAN_PYTHON, "-c", WAIT, env=given, cwd=tmp_path) as target:
        seen = inside(
            target,
            f"[os.getcwd(), *map(os.environ.get, {names})]",
            flags=("-e", "CHANGED=2", "-e", "REMOVED"),
            env={"OURS": "1"},
        )
    assert seen == [str(tmp_path), "a b", "2", None, None]


def test_an_interpreter_that_is_not_there_is_named(target):
    reason = "cannot run the target's interpreter, /nowhere/python: No such"
    assert reason in refusal(target, flags=("-i", "/nowhere/python"))


def test_helper_is_the_targets_user(shared):
    secret = shared / "secret"
    secret.touch(0o600)
    with started(*AS_USER, DEBIAN_PYTHON, "-c", WAIT, cwd=shared) as target:
        seen = inside(
            target, "[os.getresuid(), os.getresgid(), os.getgroups(), attempt(open, 'secret')]"
        )
    assert seen == [[61001] * 3, [61002] * 3, [61003], "EACCES"]


def test_helper_has_no_capabilities_and_gains_none(target, shared):
    sets = "[int(status('Cap' + s)[0], 16) for s in ('Inh', 'Prm', 'Eff', 'Bnd', 'Amb')]"
    assert inside(target, f"[{sets}, status('NoNewPrivs')]") == [[0] * 5, ["1"]]
    assert inside(target, "attempt(libc, 'unshare', 0x10000000)") == "ENOSYS"  # CLONE_NEWUSER

    shutil.copy(shutil.which("id"), shared / "id").chmod(0o4755)
    with started(*AS_USER, DEBIAN_PYTHON, "-c", WAIT, cwd=shared) as user:
        assert inside(user, "os.popen('./id -u').read()") == "61001\n"


def test_files_can_be_read_but_not_changed(tmp_path):
    (tmp_path / "mounted").mkdir()
    (tmp_path / "file").write_text("kept")
    mounts = with_mounts("mount -t tmpfs none mounted; printf private > mounted/file")
    with started(*mounts, DEBIAN_PYTHON, "-c", WAIT, cwd=tmp_path) as target:
        paths = "('file', 'new', 'mounted/file', '/new', '/dev/new', '/proc/self/oom_score_adj')"
        read, written, removed = inside(
            target,
            "[[open(p).read() for p in ('file', 'mounted/file')],"
            f" [attempt(open, p, 'w') for p in {paths}], attempt(os.unlink, 'file')]",
        )
        assert read == ["kept", "private"]
        assert written == ["EROFS"] * 6
        assert removed == "EROFS"
        Path(f"/proc/{target.pid}/cwd/mounted/file").write_text("the target still can")


def test_scratch_space_is_private(target):
    with tempfile.NamedTemporaryFile(dir="/dev/shm"):
        setup = "import tempfile; before = os.listdir('/dev/shm'); path = tempfile.mkstemp()[1]"
        before, path = inside(target, "[before, path]", setup)
    assert before == []
    assert not os.path.exists(path)


def test_targets_mounts_are_left_as_they_were():
    with started(*with_mounts("mount --make-rshared /"), DEBIAN_PYTHON, "-c", WAIT) as target:
        mounts = Path(f"/proc/{target.pid}/mountinfo")
        before = mounts.read_text()
        with waiting_helper(target):
            assert mounts.read_text() == before


def test_servers_cannot_be_reached(target, tmp_path):
    path = str(tmp_path / "socket")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(path)
        unix.listen()
        connect = (
            f"[attempt(socket.create_connection, {tcp.getsockname()}),"
            f" attempt(lambda: socket.socket(socket.AF_UNIX).connect({path!r}))]"
        )
        assert inside(target, connect) == ["EPERM", "EPERM"]
        assert select.select([tcp, unix], [], [], 0)[0] == []
        assert outside(connect) == ["done", "done"]


def test_fifos_cannot_be_written(target, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    write = f"attempt(os.open, {str(tmp_path / 'fifo')!r}, os.O_RDWR)"
    assert outside(write) == "done"
    has_landlock = outside("attempt(libc, 'syscall', 444, 0, 0, 1)") == "done"
    assert inside(target, write) == ("EACCES" if has_landlock else "done")  # a documented limit


def test_helpers_locks_do_not_stall_the_target(target, tmp_path):
    file = tmp_path / "locked"
    file.touch()
    lock = (
        f"import fcntl; file = open({str(file)!r}); fcntl.flock(file, fcntl.LOCK_EX);"
        f"fcntl.lockf(file, fcntl.LOCK_SH); {WAIT}"
    )
    with waiting_helper(target, lock), file.open("w") as ours:
        fcntl.flock(ours, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.lockf(ours, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_only_harmless_devices_work(target, tmp_path):
    os.mknod(tmp_path / "device", stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    names, elsewhere, null, random = inside(
        target,
        f"[sorted(os.listdir('/dev')), attempt(open, {str(tmp_path / 'device')!r}),"
        " open('/dev/null', 'w').write('x'), len(open('/dev/urandom', 'rb').read(4))]",
    )
    assert names == "fd full null random shm stderr stdin stdout urandom zero".split()
    assert (elsewhere, null, random) == ("EACCES", 1, 4)


def test_helper_has_its_own_namespaces_and_sees_no_other_process(target):
    with waiting_helper(target) as (_, _, _, helper):
        for kind in ("pid", "net", "ipc", "mnt"):
            assert os.readlink(f"/proc/{helper}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    look = f"[[p for p in os.listdir('/proc') if p.isdigit()], attempt(os.kill, {target.pid}, 0)]"
    assert inside(target, look) == [["2"], "ESRCH"]
    assert inside(target, "[open('/proc/vmstat').read(), bool(open('/proc/cpuinfo').read())]") == [
        "",
        True,
    ]


def test_helper_has_no_terminal_and_only_its_three_pipes(target):
    controller, terminal = os.openpty()
    command = ("setsid", "--ctty", "--wait", DRIVER, target.pid, "-c")
    look = program(
        "[open('/proc/self/stat').read().split()[6],"
        " [os.readlink(f'/proc/self/fd/{fd}')[:4] for fd in range(99)"
        "  if attempt(os.fstat, fd) == 'done']]"
    )
    try:
        result = execute(*command, look, stdin=terminal, pass_fds=[controller])
    finally:
        os.close(controller)
        os.close(terminal)
    assert json.loads(result.stdout) == ["0", ["pipe"] * 3]


def test_helper_is_the_first_to_go_and_cannot_raise_its_priority(target):
    found = "[open('/proc/self/oom_score_adj').read(), attempt(os.setpriority, 0, 0, -1)]"
    assert inside(target, found) == ["1000\n", "ENOSYS"]


@pytest.mark.parametrize("sessions", [1, 12], ids=["one session", "many"])
def test_helper_gets_about_half_of_a_crowded_cpu(target, busy, sessions):
    """A twelfth would be its due. Its share is judged against what the crowd gets meanwhile."""
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
    crowd = ("sh", "-c", f'for _ in $(seq {12 // sessions}); do "$0" & done; wait', busy)
    spin = "print('ready', flush=True)\nwhile True: pass"
    with contextlib.ExitStack() as stack:
        shells = [stack.enter_context(started(*pinned, *crowd)) for _ in range(sessions)]
        driver = stack.enter_context(started(*pinned, DRIVER, target.pid, "-c", spin))
        helper = family(driver.pid)[-1]

        def seconds_once_it_has_used(goal):
            wait_until(lambda: cpu_seconds(helper) >= goal, "the helper has worked")
            others = (pid for shell in shells for pid in family(shell.pid))
            return cpu_seconds(helper), sum(map(cpu_seconds, others))

        before, after = seconds_once_it_has_used(0.5), seconds_once_it_has_used(2)
    own, others = (late - early for early, late in zip(before, after, strict=True))
    assert 0.3 < own / (own + others) < 0.95


@pytest.mark.parametrize(
    ("flags", "code", "reason"),
    [
        (("-s", 1), "import time; time.sleep(999)", "limit of 1 s\n"),
        (("-c", 1), "while True: pass", "limit of 1 s of CPU time"),
        (("-m", 50), "x = b'x' * (80 << 20); time.sleep(999)", "limit of 50 MB"),
        (("-m", 50), "os.fork(); x = b'x' * (30 << 20); time.sleep(999)", "limit of 50 MB"),
        (
            ("-m", 50),
            "x = b'x' * (30 << 20); open('/dev/shm/x', 'wb').write(x); time.sleep(999)",
            "limit of 50 MB",
        ),
        ((), "any(os.fork() == 0 for _ in range(70)); time.sleep(999)", "limit of 64 processes"),
        ((), "os.abort()", "ended by a signal (Aborted)"),
    ],
    ids=["time", "cpu", "memory", "children's memory", "scratch", "processes", "crash"],
)
def test_helper_that_passes_a_limit_is_ended_with_the_reason(target, flags, code, reason):
    assert reason in refusal(target, f"import os, time\n{code}", flags)


def test_streams_and_exit_status_come_through(target):
    code = "import sys; print(input().upper()); print('oops', file=sys.stderr); sys.exit(7)"
    result = execute(DRIVER, target.pid, "-c", code, input="text\n", status=7)
    assert (result.stdout, result.stderr) == ("TEXT\n", "oops\n")


@pytest.mark.parametrize("victim", ["caller", "broker"])
def test_helper_and_its_children_die_with(target, victim):
    code = "import os, time; os.fork() and print('ready', flush=True); time.sleep(999)"
    with waiting_helper(target, code) as (driver, broker, *sandboxed):
        assert len(sandboxed) == 3
        os.kill(broker if victim == "broker" else driver.pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, sandboxed)), "the sandbox is empty")


@contextlib.contextmanager
def container(root, user_namespace):
    """Yields the pid of a Python whose read-only root has only /usr, /app and links."""
    script = f"""
        mount -t tmpfs -o mode=755 none {root}; cd {root}
        mkdir usr app; mount --rbind /usr usr; echo 'value = 42' > app/module.py
        ln -s usr/bin usr/lib usr/lib64 .
        mount -o remount,bind,ro {root}
    """
    enter = ("/usr/sbin/chroot", ".", "env", "--chdir=/app", DEBIAN_PYTHON, "-c", WAIT)
    flags = ("--pid", "--fork", "--uts", *(["--map-root-user"] if user_namespace else []))
    user = AS_USER if user_namespace else ()
    with started(*user, *with_mounts(script, *flags), *enter, cwd="/") as process:
        yield process, family(process.pid)[1]


@pytest.mark.parametrize("user_namespace", [False, True], ids=["rootful", "rootless"])
def test_helper_joins_a_container_and_outlives_it(shared, user_namespace):
    code = program(
        "[module.value, sorted(os.listdir('/')), os.getuid(), status('CapPrm'), bool(scratch)]",
        f"{WAIT}\nimport module, tempfile; scratch = tempfile.mkstemp()",
    )
    with container(shared, user_namespace) as (process, pid):
        namespace = os.readlink(f"/proc/{pid}/ns/user")
        with started(DRIVER, pid, "-c", code) as driver:
            helper = Path(f"/proc/{family(driver.pid)[-1]}")
            assert os.readlink(helper / "ns/user") == namespace
            assert helper.stat().st_uid == (61001 if user_namespace else 0)
            process.finish("\n")
            seen = json.loads(driver.finish("\n").stdout)
    assert seen == [42, "app bin dev lib lib64 proc usr".split(), 0, ["0" * 16], True]


def test_helper_is_not_charged_to_the_targets_cgroup():
    unified = next(
        line.split()[1]
        for line in Path("/proc/mounts").read_text().splitlines()
        if " cgroup2 " in line
    )
    ours = Path("/proc/self/cgroup").read_text()
    group = Path(tempfile.mkdtemp(dir=unified + ours.rpartition("0::")[2].strip()))
    try:
        with started(DEBIAN_PYTHON, "-c", WAIT) as target:
            (group / "cgroup.procs").write_text(str(target.pid))
            assert inside(target, "open('/proc/self/cgroup').read()") == ours
    finally:
        group.rmdir()


def test_process_outside_the_capture_is_refused(target):
    with started(DEBIAN_PYTHON, "-c", WAIT) as other:
        assert "is not being profiled" in refusal(target, flags=("-o", other.pid))


def test_helper_does_not_run_without_the_targets_label(target, tmp_path):
    # The label is a stand-in, which no security module will accept.
    (tmp_path / "apparmor").mkdir()
    (tmp_path / "apparmor/current").write_text("jitline-test (enforce)\n")
    mounts = with_mounts(f"mount --bind {tmp_path} /proc/{target.pid}/attr")
    assert "cannot take on the target's security label" in refusal(target, wrapper=mounts)


def test_missing_capability_is_named(target):
    without = ("setpriv", "--bounding-set=-sys_admin")
    assert "CAP_SYS_ADMIN is missing\nIn a container" in refusal(target, wrapper=without)


def test_host_that_is_short_of_memory_is_spared(target, tmp_path):
    meminfo = tmp_path / "meminfo"
    mounts = with_mounts(f"mount --bind {meminfo} /proc/meminfo")
    meminfo.write_text("MemAvailable: 409600 kB\n")
    assert "short of memory (400 MB to spare)" in refusal(target, wrapper=mounts)

    meminfo.write_text("MemAvailable: 4096000 kB\n")
    with started(*mounts, DRIVER, target.pid, "-c", WAIT) as driver:
        with meminfo.open("r+") as file:
            file.write("MemAvailable:  102400 kB\n")
        driver.wait()
        assert "short of memory (100 MB to spare)" in driver.finish().stderr


def test_cgroup_that_is_near_its_limit_is_spared(target):
    mounts = with_mounts(
        """mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo $((1000 << 20)) > memory.max; echo $((900 << 20)) > memory.current
        printf 'anon 1\ninactive_file %d\n' $((50 << 20)) > memory.stat"""
    )
    assert "short of memory (150 MB to spare)" in refusal(target, wrapper=mounts)


def test_an_ordinary_user_gets_the_same_guards_for_their_own_process(shared):
    driver = shutil.copy(DRIVER, shared)
    found = """[os.getuid(), os.getpid(), status("CapPrm"), status("CapBnd"), status("Seccomp"),
        attempt(open, "written", "w"), attempt(socket.socket),
        [name for name in os.listdir("/proc") if name.isdigit()],
        attempt(open, "/dev/shm/scratch", "w"), attempt(open, "/dev/tty")]"""
    with started(*AS_USER, DEBIAN_PYTHON, "-c", WAIT, cwd=shared) as own:
        result = execute(*AS_USER, driver, own.pid, "-c", program(found), cwd=shared)
    uid, pid, held, bound, seccomp, writing, connecting, pids, scratch, terminal = json.loads(
        result.stdout
    )
    assert (uid, held, bound, seccomp) == (61001, ["0" * 16], ["0" * 16], ["2"])
    assert (writing, scratch, terminal) == ("EROFS", "done", "ENOENT")
    assert connecting != "done"
    assert pids == [str(pid)]


def test_an_ordinary_user_is_told_to_use_sudo_for_a_process_with_other_mounts(shared):
    driver = shutil.copy(DRIVER, shared)
    with started("unshare", "--mount", *AS_USER, DEBIAN_PYTHON, "-c", WAIT, cwd=shared) as other:
        result = execute(*AS_USER, driver, other.pid, "-c", "pass", status=REFUSED, cwd=shared)
    assert "another container" in result.stderr
    assert "sudo" in result.stderr
